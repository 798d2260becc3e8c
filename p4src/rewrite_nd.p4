// Rewrites a neighbour solicitation or advertisement. Its entries go with those of `rewrite`.

struct nd_rewrite_t {
    bit<32> nd_reserved;
    bit<32> nd_reserved_mask;
    ipv6_address_t nd_target;
    ipv6_address_t nd_target_mask;
    bit<8> nd_options_type;
    bit<8> nd_options_type_mask;
    mac_t arp_sha;
    mac_t arp_sha_mask;
    mac_t arp_tha;
    mac_t arp_tha_mask;
}

#define HOLDS_ADDRESS(option) (option.isValid() && option.length == 1 && \
    (option.option_type == ND_SOURCE_ADDRESS || option.option_type == ND_TARGET_ADDRESS))

control RewriteNdAddress(in bit<8> option_type, inout mac_t address, in nd_rewrite_t r, inout bit<32> change) {
    apply {
        mac_t after = MASKED(address, arp_tha);
        if (option_type == ND_SOURCE_ADDRESS) {
            after = MASKED(address, arp_sha);
        }
        if (after != address) {
            change = change + change48(address, after);
            address = after;
        }
    }
}

control RewriteNd(inout headers_t hdr, in metadata_t meta, in bit<8> variant) {
    nd_rewrite_t r = { 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 };
    bit<32> change = 0;
    RewriteNdAddress() write_address;

    @id(17) @name(".rewrite_nd")
    action rewrite_nd(VALUE_AND_MASK(bit<32>, nd_reserved), VALUE_AND_MASK(ipv6_address_t, nd_target),
                      VALUE_AND_MASK(bit<8>, nd_options_type), VALUE_AND_MASK(mac_t, arp_sha),
                      VALUE_AND_MASK(mac_t, arp_tha)) {
        KEEP(nd_reserved); KEEP(nd_target); KEEP(nd_options_type); KEEP(arp_sha); KEEP(arp_tha);
    }

    @id(8) @name(".nd_rewrite")
    table nd_rewrite {
        key = {
            meta.rewrite_id : exact @name("rewrite_id");
            variant : exact @name("variant");
        }
        actions = { rewrite_nd; @defaultonly NoAction; }
        const default_action = NoAction();
        size = FLOW_SLOTS;
    }

    apply {
        if (!nd_rewrite.apply().hit) {
            return;
        }
        bit<32> reserved = MASKED(hdr.nd.reserved, nd_reserved);
        ipv6_address_t target = MASKED(hdr.nd.target, nd_target);
        if (reserved != hdr.nd.reserved || target != hdr.nd.target) {
            change = change32(hdr.nd.reserved, reserved);
            change = change + change128(hdr.nd.target, target);
            hdr.nd.reserved = reserved;
            hdr.nd.target = target;
        }

        if (hdr.nd_option0.isValid()) {
            bit<8> option_type = MASKED(hdr.nd_option0.option_type, nd_options_type);
            if (option_type != hdr.nd_option0.option_type) {
                change = change + change16(hdr.nd_option0.option_type ++ 8w0, option_type ++ 8w0);
                hdr.nd_option0.option_type = option_type;
            }
        }
        // As in Open vSwitch, only the first address is written, and by its option's new type.
        if (HOLDS_ADDRESS(hdr.nd_option0)) {
            write_address.apply(hdr.nd_option0.option_type, hdr.nd_option0.address, r, change);
        } else if (HOLDS_ADDRESS(hdr.nd_option1)) {
            write_address.apply(hdr.nd_option1.option_type, hdr.nd_option1.address, r, change);
        }

        if (change != 0) {
            hdr.icmp.checksum = adjusted(hdr.icmp.checksum, change);
        }
    }
}

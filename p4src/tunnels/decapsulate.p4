// The first pass of a frame from the underlay. It takes the outer headers off, and the inner frame goes round again.
//
// `tunnel_source` gives each distinct outer header an id, which is all that the caches know of it. So their key
// stays short, and the controller, which hands out the ids, picks the tunnel port and reads Geneve's options.

#define OPTION_KEY(piece, field, width) hdr.piece.field : ternary @name(OPTION_NAME(piece##_##field));
#define OPTION_NAME(name) #name

const bit<96> IPV4_MAPPED = 0xffff;

control Decapsulate(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    ipv6_address_t remote;
    ipv6_address_t local;
    bit<8> tos;
    bit<16> udp_port;
    bit<8> checksummed;
    bit<32> tunnel_start;
    bit<32> tunnel_key;
    bit<8> fault;

    @id(54) @name(".accept_endpoint")
    action accept_endpoint() {}

    @id(48) @name(".name_source")
    action name_source(bit<32> source) {
        meta.key.tunnel.source = source;
    }

    @id(49) @name(".refuse_source")
    action refuse_source(bit<8> event) {
        fault = event;
    }

    // What we listen to. ARP has address 0, and all but UDP has port 0.
    @id(48) @name(".underlay_endpoint")
    table underlay_endpoint {
        key = {
            hdr.outer_ethernet.dst : exact @name("mac") @format(MAC_ADDRESS);
            local : exact @name("address") @format(IPV6_ADDRESS);
            udp_port : exact @name("udp_port");
        }
        actions = { accept_endpoint; @defaultonly NoAction; }
        const default_action = NoAction();
        size = 16384;
    }

    // ARP and ICMP have no entry, so they reach the controller as an unknown source does.
    @id(49) @name(".tunnel_source")
    @p4vs_hold_by(remote, key)
    table tunnel_source {
        key = {
            hdr.outer_ethernet.eth_type : exact @name("eth_type");
            udp_port : exact @name("udp_port");
            tos : exact @name("tos");
            checksummed : exact @name("checksummed");
            tunnel_start : exact @name("flags_and_payload");
            tunnel_key : exact @name("key");
            remote : exact @name("remote") @format(IPV6_ADDRESS);
            local : exact @name("local") @format(IPV6_ADDRESS);
            OPTION_FIELDS(OPTION_KEY)
        }
        actions = { name_source; refuse_source; @defaultonly NoAction; }
        const default_action = NoAction();
        size = 131072;
    }

    action strip() {
        hdr.outer_ethernet.setInvalid();
        hdr.outer_ipv4.setInvalid();
        hdr.outer_ipv6.setInvalid();
        hdr.outer_udp.setInvalid();
        hdr.tunnel.setInvalid();
        hdr.gre_checksum.setInvalid();
        hdr.tunnel_key.setInvalid();
        hdr.gre_sequence.setInvalid();
        hdr.options128.setInvalid();
        hdr.options64.setInvalid();
        hdr.options32.setInvalid();
        hdr.options16.setInvalid();
        hdr.options8.setInvalid();
        hdr.options4.setInvalid();
    }

    apply {
        remote = 0;
        local = 0;
        tos = 0;
        udp_port = 0;
        checksummed = 0;
        tunnel_start = 0;
        tunnel_key = 0;
        fault = meta.tunnel.fault;

        bool to_same_address = false;
        bool carries_gre = false;
        if (hdr.outer_ipv4.isValid()) {
            remote = IPV4_MAPPED ++ hdr.outer_ipv4.src;
            local = IPV4_MAPPED ++ hdr.outer_ipv4.dst;
            tos = hdr.outer_ipv4.tos;
            to_same_address = hdr.ipv4.isValid() && hdr.ipv4.dst == hdr.outer_ipv4.dst;
            carries_gre = hdr.ipv4.protocol == PROTO_GRE;
        } else if (hdr.outer_ipv6.isValid()) {
            remote = hdr.outer_ipv6.src;
            local = hdr.outer_ipv6.dst;
            tos = hdr.outer_ipv6.traffic_class;
            to_same_address = hdr.ipv6.isValid() && hdr.ipv6.dst == hdr.outer_ipv6.dst;
            carries_gre = hdr.ipv6.next_header == PROTO_GRE;
        }
        if (hdr.outer_udp.isValid()) {
            udp_port = hdr.outer_udp.dst_port;
            if (hdr.outer_udp.checksum != 0) {
                checksummed = 1;
            }
        }
        if (hdr.tunnel.isValid()) {
            tunnel_start = hdr.tunnel.flags ++ hdr.tunnel.payload;
        }
        if (hdr.tunnel_key.isValid()) {
            tunnel_key = hdr.tunnel_key.value;
        }

        // A frame that is cut short before its address may have been for us.
        bool has_address = hdr.outer_ipv4.isValid() || hdr.outer_ipv6.isValid();
        if (fault == 0 || has_address) {
            if (!underlay_endpoint.apply().hit) {
                fault = (bit<8>)EVENT_UNDERLAY_NOT_FOR_US;
            }
        }
        if (fault == 0 && standard_metadata.checksum_error == 1) {
            fault = (bit<8>)EVENT_TUNNEL_BAD_CHECKSUM;
        }
        // A tenant's own tunnels are payload like any other. One to this very address asks to be unwrapped twice.
        if (fault == 0 && to_same_address) {
            bit<16> port = hdr.udp.dst_port;
            if (carries_gre ||
                (hdr.udp.isValid() && (port == udp_port || port == VXLAN_UDP_PORT || port == GENEVE_UDP_PORT))) {
                fault = (bit<8>)EVENT_TUNNEL_NESTED;
            }
        }
        if (fault == 0) {
            if (!tunnel_source.apply().hit) {
                ToController.apply(hdr, meta, standard_metadata, REASON_UNDERLAY);
                exit;
            }
        }
        if (fault != 0) {
            DISCARD((bit<32>)fault);
        }
        strip();
        standard_metadata.egress_spec = NO_PORT;
        meta.another_pass = 1;
    }
}

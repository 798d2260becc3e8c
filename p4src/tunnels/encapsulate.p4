// The last pass of a copy that leaves by a tunnel port. Nothing of it is parsed, so the whole frame is payload.

// Linux's ephemeral ports, which Open vSwitch uses too.
const bit<16> FIRST_SOURCE_PORT = 32768;
const bit<32> SOURCE_PORTS = 28232;

// Spreads flows over the underlay's paths. A datagram's fragments stay together, so their ports do not count.
control ChooseSourcePort(inout metadata_t meta) {
    apply {
        bit<32> ports = 0;
        if (meta.key.nw_frag == 0) {
            ports = meta.key.tp_src ++ meta.key.tp_dst;
        }
        bit<32> flow = folded(meta.key.ipv6_src) * 3 + folded(meta.key.ipv6_dst);
        flow = (flow + meta.key.eth_src[31:0]) * 0x9e3779b1 + meta.key.eth_dst[31:0];
        flow = (flow * 0x9e3779b1 + meta.key.nw_src) * 0x9e3779b1 + meta.key.nw_dst;
        hash(meta.tunnel.source_port, HashAlgorithm.crc32, FIRST_SOURCE_PORT, { flow, ports }, SOURCE_PORTS);
    }
}

#define END_KEY meta.tunnel.end_id : exact @name("end_id"); meta.tunnel.variant : exact @name("variant");

#define TUNNEL_PARAMETERS \
    bit<8> tos, bit<8> ttl, ipv6_address_t next_hop, \
    bit<16> udp_port, bit<8> checksum, bit<16> flags, bit<16> payload, bit<32> key
#define PUSH_TUNNEL \
    neighbour_address = next_hop; destination_port = udp_port; meta.tunnel.checksum = checksum; \
    hdr.tunnel.setValid(); hdr.tunnel = { flags, payload }; \
    hdr.tunnel_key.setValid(); hdr.tunnel_key.value = key

#define OPTION_PARAMETER(piece, field, width) , bit<width> piece##_##field
#define WRITE_OPTION(piece, field, width) hdr.piece.field = piece##_##field;
#define KEEP_IF_FLAGGED(bytes) \
    if (hdr.tunnel.flags & OPTIONS_OF(bytes) == 0) { \
        hdr.options##bytes.setInvalid(); \
    }

control Encapsulate(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    ipv6_address_t neighbour_address;
    bit<16> destination_port;  // 0 for GRE
    bit<32> length;            // of the IP payload

    @id(50) @name(".tunnel_over_ipv4")
    action tunnel_over_ipv4(ipv4_address_t src, ipv4_address_t dst, bit<1> dont_fragment, TUNNEL_PARAMETERS) {
        hdr.outer_ipv4.setValid();
        hdr.outer_ipv4 = { 4, 5, tos, 0, 0, (bit<2>)dont_fragment, 0, 0, ttl, 0, 0, src, dst };
        PUSH_TUNNEL;
    }

    @id(51) @name(".tunnel_over_ipv6")
    action tunnel_over_ipv6(ipv6_address_t src, ipv6_address_t dst, TUNNEL_PARAMETERS) {
        hdr.outer_ipv6.setValid();
        hdr.outer_ipv6 = { 6, tos, 0, 0, 0, ttl, src, dst };
        PUSH_TUNNEL;
    }

    @id(52) @name(".push_options")
    action push_options(bit<8> bytes OPTION_FIELDS(OPTION_PARAMETER)) {
        length = length + (bit<32>)bytes;
        hdr.options128.setValid();
        hdr.options64.setValid();
        hdr.options32.setValid();
        hdr.options16.setValid();
        hdr.options8.setValid();
        hdr.options4.setValid();
        OPTION_FIELDS(WRITE_OPTION)
    }

    @id(53) @name(".set_macs")
    action set_macs(mac_t src, mac_t dst) {
        hdr.outer_ethernet.src = src;
        hdr.outer_ethernet.dst = dst;
    }

    // The controller has chosen the route already.
    @id(50) @name(".encapsulation")
    table encapsulation {
        key = { END_KEY }
        actions = { tunnel_over_ipv4; tunnel_over_ipv6; @defaultonly NoAction; }
        const default_action = NoAction();
        size = FLOW_SLOTS;
    }

    @id(51) @name(".geneve_options")
    table geneve_options {
        key = { END_KEY }
        actions = { push_options; @defaultonly NoAction; }
        const default_action = NoAction();
        size = FLOW_SLOTS;
    }

    // A neighbour's new MAC address is one write here, and no megaflow changes.
    @id(52) @name(".neighbour")
    @p4vs_hold_by(address)
    table neighbour {
        key = { neighbour_address : exact @name("address") @format(IPV6_ADDRESS); }
        actions = { set_macs; @defaultonly NoAction; }
        const default_action = NoAction();
        size = 16384;
    }

    apply {
        if (!encapsulation.apply().hit) {
            mark_to_drop(standard_metadata);
            exit;
        }

        bit<8> protocol = PROTO_UDP;
        if (destination_port != 0) {
            length = standard_metadata.packet_length + 16;
            if (hdr.tunnel.flags & GENEVE_LENGTH != 0 && hdr.tunnel.payload == ETHERNET_PAYLOAD &&
                hdr.tunnel.flags & GENEVE_VERSION == 0) {
                geneve_options.apply();
                KEEP_IF_FLAGGED(128)
                KEEP_IF_FLAGGED(64)
                KEEP_IF_FLAGGED(32)
                KEEP_IF_FLAGGED(16)
                KEEP_IF_FLAGGED(8)
                KEEP_IF_FLAGGED(4)
            }
            hdr.outer_udp.setValid();
            hdr.outer_udp = { meta.tunnel.source_port, destination_port, (bit<16>)length, 0 };
        } else {
            protocol = PROTO_GRE;
            length = standard_metadata.packet_length + 8;
            if (hdr.tunnel.flags & GRE_HAS_CHECKSUM != 0) {
                hdr.gre_checksum.setValid();
                hdr.gre_checksum = { 0, 0 };
                length = length + 4;
            }
            if (hdr.tunnel.flags & GRE_HAS_KEY == 0) {
                hdr.tunnel_key.setInvalid();
                length = length - 4;
            }
        }

        hdr.outer_ethernet.setValid();
        if (hdr.outer_ipv4.isValid()) {
            length = length + 20;
            hdr.outer_ipv4.total_length = (bit<16>)length;
            hdr.outer_ipv4.protocol = protocol;
            hdr.outer_ethernet = { 0, 0, ETH_TYPE_IPV4 };
        } else {
            hdr.outer_ipv6.payload_length = (bit<16>)length;
            hdr.outer_ipv6.next_header = protocol;
            hdr.outer_ethernet = { 0, 0, ETH_TYPE_IPV6 };
        }

        if (length > 0xffff) {
            DISCARD(EVENT_TUNNEL_TOO_LONG);
        } else if (neighbour.apply().hit) {
            standard_metadata.egress_spec = UNDERLAY_PORT;
        } else {
            ToController.apply(hdr, meta, standard_metadata, REASON_NO_NEIGHBOUR);
        }
    }
}

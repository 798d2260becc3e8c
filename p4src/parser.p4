// Fills the flow key as Open vSwitch does, for short and malformed frames too:
// where a header is unsound the key stops, and the frame is still forwarded.

#include "conntrack/parser.p4"
#include "tunnels/parser.p4"

parser FlowKeyParser(packet_in packet, out headers_t hdr, inout metadata_t meta,
                     inout standard_metadata_t standard_metadata) {
    // Bytes not yet parsed; after an IP header, those of its payload, without padding.
    bit<32> remaining;
    bit<32> header_bytes;
    bit<8> next_protocol;
    bit<8> fragment;
    bit<8> extensions;
    bit<32> extension;
    bit<64> llc_snap;
    bit<16> eth_type;
    bool repeated;

    state start {
        remaining = standard_metadata.packet_length;
        transition select(meta.later_pass) {
            0: key_in_port;
            default: resume;
        }
    }

    // A frame that is about to get outer headers is all payload.
    state resume {
        transition select(meta.tunnel.end_id) {
            0: check_ethernet;
            default: accept;
        }
    }

    state key_in_port {
        meta.key.in_port = (bit<16>)standard_metadata.ingress_port;
        transition select(standard_metadata.ingress_port) {
            CPU_PORT: parse_packet_out;
            UNDERLAY_PORT: parse_underlay;
            default: check_ethernet;
        }
    }

    state parse_packet_out {
        packet.extract(hdr.packet_out);
        remaining = remaining - hdr.packet_out.minSizeInBytes();
        meta.key.in_port = hdr.packet_out.port;
        transition select(hdr.packet_out.mode, hdr.packet_out.port) {
            (WITH_CONTEXT &&& WITH_CONTEXT, _): parse_context;
            (PACKET_OUT_RECEIVE, (bit<16>)UNDERLAY_PORT): parse_underlay;
            default: check_ethernet;
        }
    }

    state parse_underlay {
        meta.tunnel.from_underlay = 1;
        UnderlayParser.apply(packet, hdr, meta, remaining);
        transition accept;
    }

    state parse_context {
        packet.extract(hdr.context_from_controller);
        remaining = remaining - hdr.context_from_controller.minSizeInBytes();
        meta.later_pass = 1;
        meta.recirculations = hdr.context_from_controller.recirculations;
        meta.connection_memo = hdr.context_from_controller.connection_memo;
        meta.key.recirc_id = hdr.context_from_controller.recirc_id;
        meta.key.dp_hash = hdr.context_from_controller.dp_hash;
        meta.key.ct = hdr.context_from_controller.ct;
        meta.key.tunnel = hdr.context_from_controller.tunnel;
        transition check_ethernet;
    }

#include "parse_link.p4"
#include "parse_network.p4"
#include "parse_transport.p4"
#include "parse_nd.p4"
}

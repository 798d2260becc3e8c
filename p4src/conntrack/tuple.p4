// A tuple names one direction of a connection. Swapping its ends names the other.

const bit<8> TUPLE_IPV6 = 1;
const bit<8> TUPLE_ASKS = 2;     // an ICMP query: its ports are its id and its type
const bit<8> TUPLE_ANSWERS = 4;  // the answer: the query's type, and the id

struct tuple_t {
    bit<128> src;
    bit<128> dst;
    bit<16> src_port;
    bit<16> dst_port;
    bit<16> zone;
    bit<8> protocol;
    bit<8> kind;
}

control Reverse(inout tuple_t t) {
    apply {
        bit<128> src = t.src;
        bit<16> src_port = t.src_port;
        t.src = t.dst;
        t.src_port = t.dst_port;
        t.dst = src;
        t.dst_port = src_port;
        if (t.kind & (TUPLE_ASKS | TUPLE_ANSWERS) != 0) {
            t.kind = t.kind ^ (TUPLE_ASKS | TUPLE_ANSWERS);
        }
    }
}

// Echo, and for IPv4 timestamp and information. No other message is part of a connection.
control ReadQuery(in bit<8> icmp_type, in bit<8> code, in bit<16> id, inout tuple_t t, inout bool sound) {
    apply {
        bool ipv6 = t.kind == TUPLE_IPV6;
        if (code != 0 || ipv6 != (t.protocol == PROTO_ICMPV6)) {
            sound = false;
        } else if ((ipv6 && icmp_type == 128) || (!ipv6 && (icmp_type == 8 || icmp_type == 13 || icmp_type == 15))) {
            t.kind = t.kind | TUPLE_ASKS;
            t.src_port = id;
            t.dst_port = (bit<16>)icmp_type;
        } else if ((ipv6 && icmp_type == 129) || (!ipv6 && (icmp_type == 0 || icmp_type == 14 || icmp_type == 16))) {
            t.kind = t.kind | TUPLE_ANSWERS;
            t.src_port = icmp_type == 0 ? 8 : (bit<16>)icmp_type - 1;
            t.dst_port = id;
        } else {
            sound = false;
        }
    }
}

// An ICMP error travels against the packet that it quotes, and goes to that packet's sender.
control ReadQuotation(in ct_headers_t quoted, in bit<8> protocol, inout tuple_t t, inout bool sound) {
    apply {
        bit<128> addressee = t.dst;
        if (quoted.ipv4.isValid()) {
            t.src = (bit<128>)quoted.ipv4.src;
            t.dst = (bit<128>)quoted.ipv4.dst;
        } else {
            t.src = quoted.ipv6.src;
            t.dst = quoted.ipv6.dst;
        }
        t.protocol = protocol;
        sound = t.src == addressee && quoted.ipv6.isValid() == (t.kind == TUPLE_IPV6);
        if (quoted.icmp.isValid()) {
            ReadQuery.apply(quoted.icmp.icmp_type, quoted.icmp.code, quoted.icmp.id, t, sound);
        } else if (quoted.ports.isValid()) {
            t.src_port = quoted.ports.src_port;
            t.dst_port = quoted.ports.dst_port;
        }
        Reverse.apply(t);
    }
}

// A packet that is not `sound` can belong to no connection.
control ReadTuple(inout headers_t hdr, inout metadata_t meta, out tuple_t t, out bool sound) {
    apply {
        t.zone = meta.key.ct.zone;
        t.protocol = meta.key.nw_proto;
        t.src_port = 0;
        t.dst_port = 0;
        if (hdr.ipv4.isValid()) {
            t.kind = 0;
            t.src = (bit<128>)meta.key.nw_src;
            t.dst = (bit<128>)meta.key.nw_dst;
        } else {
            t.kind = TUPLE_IPV6;
            t.src = meta.key.ipv6_src;
            t.dst = meta.key.ipv6_dst;
        }

        sound = true;
        if (t.protocol == 0 || meta.key.nw_frag != 0 || hdr.arp.isValid()) {
            sound = false;
        } else if (t.protocol == PROTO_TCP || t.protocol == PROTO_UDP || t.protocol == PROTO_SCTP) {
            // The key has no ports if the header is short.
            t.src_port = meta.key.tp_src;
            t.dst_port = meta.key.tp_dst;
            if (t.src_port == 0 || t.dst_port == 0) {
                sound = false;
            } else if (hdr.udp.isValid() && (hdr.udp.length < 8 || hdr.udp.length > meta.transport_length)) {
                sound = false;
            }
        } else if (t.protocol == PROTO_ICMP || t.protocol == PROTO_ICMPV6) {
            if (meta.ct.quoted_protocol != 0) {
                ReadQuotation.apply(hdr.ct, meta.ct.quoted_protocol, t, sound);
            } else if (hdr.ct.icmp_body.isValid()) {
                ReadQuery.apply(hdr.icmp.icmp_type, hdr.icmp.code, hdr.ct.icmp_body.id, t, sound);
            } else {
                sound = false;
            }
        }
    }
}

// Shows rules the tuple of a connection's first packet.
control ShowOrigin(in tuple_t t, inout connection_key_t ct) {
    apply {
        ct.nw_proto = t.protocol;
        if (t.kind & TUPLE_IPV6 == 0) {
            ct.nw_src = (bit<32>)t.src;
            ct.nw_dst = (bit<32>)t.dst;
        } else {
            ct.ipv6_src = t.src;
            ct.ipv6_dst = t.dst;
        }
        if (t.kind & TUPLE_ASKS == 0) {
            ct.tp_src = t.src_port;
            ct.tp_dst = t.dst_port;
        } else {
            ct.tp_src = t.dst_port;
            ct.tp_dst = 0;
        }
    }
}

// The inverse of ShowOrigin. An ICMP id is not shown, and stays as `t` has it.
control RecallOrigin(in connection_key_t ct, inout tuple_t t) {
    apply {
        t.protocol = ct.nw_proto;
        if (t.kind & TUPLE_IPV6 == 0) {
            t.src = (bit<128>)ct.nw_src;
            t.dst = (bit<128>)ct.nw_dst;
        } else {
            t.src = ct.ipv6_src;
            t.dst = ct.ipv6_dst;
        }
        if (t.kind & (TUPLE_ASKS | TUPLE_ANSWERS) == 0) {
            t.src_port = ct.tp_src;
            t.dst_port = ct.tp_dst;
        } else {
            t.src_port = t.kind & TUPLE_ASKS != 0 ? t.src_port : t.dst_port;
            t.dst_port = ct.tp_src;
            t.kind = t.kind & TUPLE_IPV6 | TUPLE_ASKS;
        }
    }
}

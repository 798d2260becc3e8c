// Rewrites a packet so that an answer to it has the tuple of the connection's opposite direction.

// `change` is what the new addresses add to a pseudo-header's sum.
control SetAddresses(inout ipv4_t ipv4, inout ipv6_t ipv6, in bit<128> src, in bit<128> dst, out bit<32> change) {
    apply {
        if (ipv4.isValid()) {
            change = change32(ipv4.src, (bit<32>)src);
            change = change + change32(ipv4.dst, (bit<32>)dst);
            ipv4.src = (bit<32>)src;
            ipv4.dst = (bit<32>)dst;
            ipv4.checksum = adjusted(ipv4.checksum, change);
        } else {
            change = change128(ipv6.src, src);
            change = change + change128(ipv6.dst, dst);
            ipv6.src = src;
            ipv6.dst = dst;
        }
    }
}

// Zero means that there is no checksum.
control AdjustUdp(inout bit<16> checksum, in bit<32> change) {
    apply {
        if (checksum != 0) {
            checksum = adjusted(checksum, change);
            checksum = checksum == 0 ? 0xffff : checksum;
        }
    }
}

control TranslatePacket(inout headers_t hdr, inout metadata_t meta, in tuple_t opposite, in bit<8> kind) {
    apply {
        bit<32> change;
        SetAddresses.apply(hdr.ipv4, hdr.ipv6, opposite.dst, opposite.src, change);
        bit<32> port_change = change32(meta.key.tp_src ++ meta.key.tp_dst, opposite.dst_port ++ opposite.src_port);
        if (hdr.tcp.isValid()) {
            hdr.tcp.src_port = opposite.dst_port;
            hdr.tcp.dst_port = opposite.src_port;
            hdr.tcp.checksum = adjusted(hdr.tcp.checksum, change + port_change);
        } else if (hdr.udp.isValid()) {
            hdr.udp.src_port = opposite.dst_port;
            hdr.udp.dst_port = opposite.src_port;
            AdjustUdp.apply(hdr.udp.checksum, change + port_change);
        } else if (hdr.sctp.isValid()) {
            SetSctpPorts.apply(hdr, meta, opposite.dst_port, opposite.src_port);
        } else if (hdr.icmp.isValid()) {
            bit<16> id = kind & TUPLE_ASKS != 0 ? opposite.dst_port : opposite.src_port;
            change = hdr.ipv4.isValid() ? 0 : change;  // ICMP has no pseudo-header
            change = change + change16(hdr.ct.icmp_body.id, id);
            hdr.ct.icmp_body.id = id;
            hdr.icmp.checksum = adjusted(hdr.icmp.checksum, change);
        }
    }
}

// The quoted packet went the opposite way, and is put back as its sender sent it.
// `outer_change` gains what that adds to the sum of the ICMP message.
control TranslateQuotation(inout ct_headers_t quoted, in bit<8> protocol, in tuple_t opposite, in bit<8> kind,
                           inout bit<32> outer_change) {
    apply {
        bit<32> change;
        SetAddresses.apply(quoted.ipv4, quoted.ipv6, opposite.src, opposite.dst, change);
        // In IPv4 the header's own checksum makes up for the addresses.
        outer_change = outer_change + (quoted.ipv4.isValid() ? 0 : change);

        bit<16> before = 0;
        bit<16> after = 0;
        bit<32> port_change = 0;
        if (quoted.icmp.isValid()) {
            bit<16> id = kind & TUPLE_ASKS != 0 ? opposite.dst_port : opposite.src_port;
            port_change = change16(quoted.icmp.id, id);
            quoted.icmp.id = id;
            before = quoted.icmp.checksum;
            after = adjusted(before, port_change + (quoted.ipv4.isValid() ? 0 : change));
            quoted.icmp.checksum = after;
        } else if (quoted.ports.isValid()) {
            port_change = change32(quoted.ports.src_port ++ quoted.ports.dst_port,
                                   opposite.src_port ++ opposite.dst_port);
            quoted.ports.src_port = opposite.src_port;
            quoted.ports.dst_port = opposite.dst_port;
            if (protocol == PROTO_UDP) {
                before = quoted.ports.checksum;
                AdjustUdp.apply(quoted.ports.checksum, change + port_change);
                after = quoted.ports.checksum;
            } else if (quoted.tcp_rest.isValid()) {
                before = quoted.tcp_rest.checksum;
                after = adjusted(before, change + port_change);
                quoted.tcp_rest.checksum = after;
            }
        }
        outer_change = outer_change + port_change + change16(before, after);
    }
}

// An error may come from a router on the way, whose address stays unless the source is what is hidden.
control TranslateError(inout headers_t hdr, inout metadata_t meta, in tuple_t opposite, in bit<8> kind,
                       in bit<8> nat) {
    apply {
        bit<128> src = hdr.ipv4.isValid() ? (bit<128>)hdr.ipv4.src : hdr.ipv6.src;
        bit<32> change;
        SetAddresses.apply(hdr.ipv4, hdr.ipv6, nat == CT_SRC_NAT ? opposite.dst : src, opposite.src, change);
        change = hdr.ipv4.isValid() ? 0 : change;
        TranslateQuotation.apply(hdr.ct, meta.ct.quoted_protocol, opposite, kind, change);
        hdr.icmp.checksum = adjusted(hdr.icmp.checksum, change);
    }
}

// `kind` is that of the packet's own tuple.
control Translate(inout headers_t hdr, inout metadata_t meta, in connection_t c, in bit<8> kind) {
    apply {
        bit<8> nat = c.end & 1 == 0 ? c.nat : c.nat ^ CT_NAT;
        meta.key.ct.flags = meta.key.ct.flags | nat;
        if (meta.ct.quoted_protocol == 0) {
            TranslatePacket.apply(hdr, meta, c.opposite, kind);
        } else {
            TranslateError.apply(hdr, meta, c.opposite, kind, nat);
        }
    }
}

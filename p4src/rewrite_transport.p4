// SCTP is absent: its CRC covers the payload, so the controller rewrites its ports.
control RewriteTransport(inout headers_t hdr, in metadata_t meta, in rewrite_t r,
                         in bit<32> address_change) {
    apply {
        bit<32> change = address_change;
        // They are read from the header, since a stage may have changed them after the key was made.
        bit<32> ports = 0;
        if (hdr.tcp.isValid()) {
            ports = hdr.tcp.src_port ++ hdr.tcp.dst_port;
        } else if (hdr.udp.isValid()) {
            ports = hdr.udp.src_port ++ hdr.udp.dst_port;
        } else if (hdr.icmp.isValid()) {
            ports = (bit<16>)hdr.icmp.icmp_type ++ (bit<16>)hdr.icmp.code;
        }
        bit<16> src = MASKED(ports[31:16], tp_src);
        bit<16> dst = MASKED(ports[15:0], tp_dst);
        bool new_ports = meta.last_header_sound != 0 && src ++ dst != ports;

        if (hdr.tcp.isValid()) {
            if (new_ports) {
                change = change + change32(ports, src ++ dst);
                hdr.tcp.src_port = src;
                hdr.tcp.dst_port = dst;
            }
            if (change != 0) {
                hdr.tcp.checksum = adjusted(hdr.tcp.checksum, change);
            }
        } else if (hdr.udp.isValid()) {
            if (new_ports) {
                change = change + change32(ports, src ++ dst);
                hdr.udp.src_port = src;
                hdr.udp.dst_port = dst;
            }
            // Zero means that there is no checksum.
            if (change != 0 && hdr.udp.checksum != 0) {
                hdr.udp.checksum = adjusted(hdr.udp.checksum, change);
                if (hdr.udp.checksum == 0) {
                    hdr.udp.checksum = 0xffff;
                }
            }
        } else if (hdr.icmp.isValid() && hdr.ipv6.isValid() == (meta.key.nw_proto == PROTO_ICMPV6)) {
            if (hdr.ipv4.isValid()) {
                change = 0;  // ICMP has no pseudo-header
            }
            bit<16> before = hdr.icmp.icmp_type ++ hdr.icmp.code;
            bit<16> after = src[7:0] ++ dst[7:0];
            if (new_ports && after != before) {
                change = change + change16(before, after);
                hdr.icmp.icmp_type = src[7:0];
                hdr.icmp.code = dst[7:0];
            }
            if (change != 0) {
                hdr.icmp.checksum = adjusted(hdr.icmp.checksum, change);
            }
        }
    }
}

// Checksums over a payload, which only v1model's checksum controls reach. A header that is not valid adds nothing.

#define PSEUDO_HEADER \
    hdr.ipv4.src, hdr.ipv4.dst, hdr.ipv6.src, hdr.ipv6.dst, 8w0, meta.key.nw_proto, meta.transport_length

#define TCP_HEADERS \
    hdr.tcp, hdr.ct.tcp_options[0], hdr.ct.tcp_options[1], hdr.ct.tcp_options[2], hdr.ct.tcp_options[3], \
    hdr.ct.tcp_options[4], hdr.ct.tcp_options[5], hdr.ct.tcp_options[6], hdr.ct.tcp_options[7]

#define ICMP_HEADERS \
    hdr.icmp, hdr.ct.icmp_body, hdr.ct.ipv4, hdr.ct.ipv4_options, hdr.ct.ipv6, hdr.ct.ipv6_extensions[0], \
    hdr.ct.ipv6_extensions[1], hdr.ct.icmp, hdr.ct.ports, hdr.ct.tcp_rest

// Sets `checksum_error`, which for a frame from the underlay is about its outer headers.
control SumTransport(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum_with_payload(
            meta.tunnel.from_underlay == 0 && (hdr.tcp.isValid() || (hdr.icmp.isValid() && hdr.ipv6.isValid()) ||
                                               (hdr.udp.isValid() && (hdr.ipv6.isValid() || hdr.udp.checksum != 0))),
            { PSEUDO_HEADER, TCP_HEADERS, hdr.udp, ICMP_HEADERS }, meta.tunnel.zero, HashAlgorithm.csum16);
        verify_checksum_with_payload(meta.tunnel.from_underlay == 0 && hdr.icmp.isValid() && hdr.ipv4.isValid(),
                                     { ICMP_HEADERS }, meta.tunnel.zero, HashAlgorithm.csum16);
    }
}

control VerifyChecksums(inout headers_t hdr, inout metadata_t meta, in standard_metadata_t standard_metadata,
                        inout bool sound) {
    apply {
        bit<16> header_sum = 0;
        if (hdr.ipv4.isValid()) {
            hash(header_sum, HashAlgorithm.csum16, 16w0, { hdr.ipv4, hdr.ipv4_options }, 32w0x10000);
        }
        sound = header_sum == 0 && standard_metadata.checksum_error == 0;
        // bmv2's sum takes in the padding, which need not be zeros.
        if (!sound && header_sum == 0 && (bit<32>)meta.key.pkt_len != standard_metadata.packet_length) {
            ASK(ASK_ABOUT_CHECKSUM);
        }
    }
}

// SCTP's checksum is a CRC of the payload too.
control SetSctpPorts(inout headers_t hdr, inout metadata_t meta, in bit<16> src_port, in bit<16> dst_port) {
    apply {
        if (src_port != hdr.sctp.src_port || dst_port != hdr.sctp.dst_port) {
            ASK(ASK_FOR_SCTP_PORTS);
            hdr.ct_question.src_port = src_port;
            hdr.ct_question.dst_port = dst_port;
        }
    }
}

// The outer checksums. UDP's and GRE's cover the whole inner frame, which is why a tunnel takes a pass of its own:
// there that frame is payload. A header that is not valid adds nothing to a sum.

#define OPTION_FIELD(piece, field, width) , hdr.piece.field

#define IPV4_FIELDS(ip) \
    ip.version, ip.ihl, ip.tos, ip.total_length, ip.id, ip.flags, ip.more_fragments, ip.fragment_offset, \
    ip.ttl, ip.protocol, ip.src, ip.dst

#define GRE_FIELDS hdr.tunnel.flags, hdr.tunnel.payload, hdr.tunnel_key.value

#define UDP_FIELDS \
    hdr.outer_ipv4.src, hdr.outer_ipv4.dst, hdr.outer_ipv6.src, hdr.outer_ipv6.dst, \
    (bit<16>)PROTO_UDP, hdr.outer_udp.length, \
    hdr.outer_udp.src_port, hdr.outer_udp.dst_port, hdr.outer_udp.length, \
    GRE_FIELDS OPTION_FIELDS(OPTION_FIELD)

// What UnderlayParser takes out of the payload.
#define INNER_FIELDS \
    hdr.ethernet.dst, hdr.ethernet.src, hdr.ethernet.eth_type, IPV4_FIELDS(hdr.ipv4), hdr.ipv4.checksum, \
    hdr.ipv6.version, hdr.ipv6.traffic_class, hdr.ipv6.label, hdr.ipv6.payload_length, hdr.ipv6.next_header, \
    hdr.ipv6.hop_limit, hdr.ipv6.src, hdr.ipv6.dst, \
    hdr.udp.src_port, hdr.udp.dst_port, hdr.udp.length, hdr.udp.checksum

// Each sum takes in its own checksum and must come to zero, so that 0xffff passes for 0.
control VerifyOuterChecksums(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(hdr.outer_ipv4.isValid(), { IPV4_FIELDS(hdr.outer_ipv4), hdr.outer_ipv4.checksum },
                        meta.tunnel.zero, HashAlgorithm.csum16);
        verify_checksum_with_payload(hdr.outer_udp.isValid() && hdr.outer_udp.checksum != 0,
                                     { UDP_FIELDS, hdr.outer_udp.checksum, INNER_FIELDS },
                                     meta.tunnel.zero, HashAlgorithm.csum16);
        verify_checksum_with_payload(hdr.gre_checksum.isValid(),
                                     { GRE_FIELDS, hdr.gre_checksum.checksum, hdr.gre_checksum.reserved,
                                       hdr.gre_sequence.value, INNER_FIELDS },
                                     meta.tunnel.zero, HashAlgorithm.csum16);
        SumTransport.apply(hdr, meta);
    }
}

control UpdateOuterChecksums(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(hdr.outer_ipv4.isValid() && meta.tunnel.end_id != 0, { IPV4_FIELDS(hdr.outer_ipv4) },
                        hdr.outer_ipv4.checksum, HashAlgorithm.csum16);
        update_checksum_with_payload(hdr.outer_udp.isValid() && meta.tunnel.checksum == 1, { UDP_FIELDS },
                                     hdr.outer_udp.checksum, HashAlgorithm.csum16);
        // To UDP a checksum of 0 means none, so it is sent as 0xffff, which is the checksum of 0.
        update_checksum(hdr.outer_udp.isValid() && meta.tunnel.checksum == 1 && hdr.outer_udp.checksum == 0,
                        { meta.tunnel.zero }, hdr.outer_udp.checksum, HashAlgorithm.csum16);
        update_checksum_with_payload(hdr.gre_checksum.isValid() && meta.tunnel.checksum == 1, { GRE_FIELDS },
                                     hdr.gre_checksum.checksum, HashAlgorithm.csum16);
    }
}

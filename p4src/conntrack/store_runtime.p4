// What v1model cannot do for connections, as externs of our runtime (targets/dpdk/conntrack/).

#define CONNECTION_SLOTS 4194304

@id(32) @name(".ct_records") register<bit<64>>(CONNECTION_SLOTS * RECORD_WORDS) ct_records;

#define TUPLE_PARAMETERS \
    in bit<128> src, in bit<128> dst, in bit<16> src_port, in bit<16> dst_port, \
    in bit<16> zone, in bit<8> protocol, in bit<8> kind
#define TUPLE(t) t.src, t.dst, t.src_port, t.dst_port, t.zone, t.protocol, t.kind

extern void p4vs_pause();

@p4vs_library("conntrack")
extern void ct_prefetch_bucket(TUPLE_PARAMETERS, out bit<32> bucket);

@p4vs_library("conntrack")
extern void ct_prefetch_connection(in bit<32> bucket);

@p4vs_library("conntrack")
extern void ct_find(TUPLE_PARAMETERS, out bit<32> end, out bit<8> nat);

@p4vs_library("conntrack")
extern void ct_read_opposite(in bit<32> end, out bit<128> src, out bit<128> dst,
                             out bit<16> src_port, out bit<16> dst_port);

@p4vs_library("conntrack")
extern void ct_insert(TUPLE_PARAMETERS, in bit<8> flags, in bit<128> first_address, in bit<128> last_address,
                      in bit<16> first_port, in bit<16> last_port, out bit<32> end, out bit<8> refusal);

@p4vs_library("conntrack")
extern void ct_verify_checksums(in ipv4_t ipv4, in ipv6_t ipv6, in tcp_t tcp, in udp_t udp, in icmp_t icmp,
                                in bit<8> protocol, in bit<16> length, out bit<8> right);

@p4vs_library("conntrack")
extern void ct_set_sctp_ports(inout sctp_t sctp, in bit<16> length, in bit<16> src_port, in bit<16> dst_port);

bit<64> connection_clock(in standard_metadata_t standard_metadata) {
    return (bit<64>)standard_metadata.ingress_global_timestamp;
}

// The whole burst takes each step before the next, so its waits for memory overlap.
control PrefetchConnection(in tuple_t t) {
    apply {
        bit<32> bucket;
        ct_prefetch_bucket(TUPLE(t), bucket);
        p4vs_pause();
        ct_prefetch_connection(bucket);
        p4vs_pause();
    }
}

control ReadOpposite(inout connection_t c) {
    apply {
        if (c.nat != 0) {
            ct_read_opposite(c.end, c.opposite.src, c.opposite.dst, c.opposite.src_port, c.opposite.dst_port);
        }
    }
}

// Never finds one that is past its deadline.
control FindConnection(in tuple_t t, inout connection_t c) {
    apply {
        ct_find(TUPLE(t), c.end, c.nat);
        ReadOpposite.apply(c);
    }
}

#define FindRecalledConnection FindConnection

// Leaves the record to the caller. With neither a connection nor a refusal, the tuple was taken.
control InsertConnection(inout headers_t hdr, in tuple_t t, in binding_t b, inout connection_t c,
                         out bit<8> refusal) {
    apply {
        ct_insert(TUPLE(t), b.flags, b.first_address, b.last_address, b.first_port, b.last_port, c.end, refusal);
        c.nat = c.end == 0 ? 0 : b.flags & CT_NAT;
        ReadOpposite.apply(c);
    }
}

control VerifyChecksums(inout headers_t hdr, inout metadata_t meta, in standard_metadata_t standard_metadata,
                        inout bool sound) {
    apply {
        bit<8> right;
        ct_verify_checksums(hdr.ipv4, hdr.ipv6, hdr.tcp, hdr.udp, hdr.icmp, meta.key.nw_proto,
                            meta.transport_length, right);
        sound = right != 0;
    }
}

// SCTP's checksum is a CRC of the payload too.
control SetSctpPorts(inout headers_t hdr, inout metadata_t meta, in bit<16> src_port, in bit<16> dst_port) {
    apply {
        ct_set_sctp_ports(hdr.sctp, meta.transport_length, src_port, dst_port);
    }
}

// Only bmv2's store has work at these points.
control SumTransport(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

control ServeStore(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {}
}

control BeforeTracking(in standard_metadata_t standard_metadata) {
    apply {}
}

control AfterTracking(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {}
}

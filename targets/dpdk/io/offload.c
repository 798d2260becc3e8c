#include "offload.h"

#include "bits.h"
#include "buffer.h"

#include <rte_ether.h>
#include <rte_hash_crc.h>
#include <rte_ip.h>
#include <rte_tcp.h>

enum { GSO_UDP_SEGMENTS = 5, UDP_BYTES = 8, SCTP_CHECKSUM_OFFSET = 8 };

static u16 get16(const u8 *at) {
    return load_bytes(at, 2);
}

static void put16(u8 *at, u16 value) {
    store_bytes(at, 2, value);
}

static u16 internet_checksum(const u8 *data, u32 length) {
    return rte_be_to_cpu_16((u16)~rte_raw_cksum(data, length));
}

// The checksum field holds the pseudo-header's sum.
static void finish_checksum(const struct virtio_net_hdr *request, u8 *frame, u32 length) {
    u8 *start = frame + request->csum_start, *field = start + request->csum_offset;
    length -= request->csum_start;
    if (request->csum_offset == SCTP_CHECKSUM_OFFSET && length >= SCTP_CHECKSUM_OFFSET + 4) {
        memset(field, 0, 4);
        u32 crc = UINT32_MAX;
        for (u32 i = 0; i < length; i++) // DPDK's function for a run of bytes needs them aligned
            crc = rte_hash_crc_1byte(start[i], crc);
        memcpy(field, &(u32){~crc}, 4);
        return;
    }
    u16 checksum = internet_checksum(start, length);
    put16(field, checksum || request->csum_offset == offsetof(struct rte_tcp_hdr, cksum) ? checksum : 0xffff);
}

struct layout {
    u32 network, transport, payload;
    bool ipv4, tcp;
};

static bool find_layout(const struct virtio_net_hdr *request, const u8 *data, u32 length, struct layout *at) {
    unsigned type = request->gso_type & ~VIRTIO_NET_HDR_GSO_ECN;
    at->tcp = type == VIRTIO_NET_HDR_GSO_TCPV4 || type == VIRTIO_NET_HDR_GSO_TCPV6;
    at->transport = request->csum_start;
    at->network = RTE_ETHER_HDR_LEN;
    if ((!at->tcp && type != GSO_UDP_SEGMENTS) || !request->gso_size || at->transport < at->network + 20 ||
        at->transport + (at->tcp ? sizeof(struct rte_tcp_hdr) : UDP_BYTES) > length)
        return false;
    u16 eth_type;
    while (((eth_type = get16(data + at->network - 2)) == RTE_ETHER_TYPE_VLAN || eth_type == RTE_ETHER_TYPE_QINQ) &&
           at->network + 4 + 20 <= at->transport)
        at->network += 4;
    at->ipv4 = eth_type == RTE_ETHER_TYPE_IPV4;
    at->payload = at->transport + (at->tcp ? data[at->transport + 12] >> 4 << 2 : UDP_BYTES);
    if (at->payload > length || at->payload < at->transport + request->csum_offset + 2u)
        return false;

    // The transport header must belong to this IP header, not to one inside a tunnel.
    const u8 *ip = data + at->network;
    if (at->ipv4)
        return at->network + (ip[0] & 0xf) * 4 == at->transport;
    u32 end = at->network + sizeof(struct rte_ipv6_hdr);
    for (u8 next = ip[6]; end + 8 <= at->transport; end += (data[end + 1] + 1) * 8) {
        if (next != IPPROTO_HOPOPTS && next != IPPROTO_ROUTING && next != IPPROTO_DSTOPTS)
            return false;
        next = data[end];
    }
    return eth_type == RTE_ETHER_TYPE_IPV6 && end == at->transport;
}

// `frame` has the large segment's headers, and the part of its payload that starts at `offset`.
static void fit_headers(const struct virtio_net_hdr *request, const struct layout *at, u8 *frame, u32 length,
                        u32 offset, u32 whole_length) {
    u8 *ip = frame + at->network, *transport = frame + at->transport;
    if (at->ipv4) {
        put16(ip + 2, length - at->network);
        put16(ip + 4, get16(ip + 4) + offset / request->gso_size);
        put16(ip + 10, 0);
        put16(ip + 10, internet_checksum(ip, at->transport - at->network));
    } else {
        put16(ip + 4, length - at->network - sizeof(struct rte_ipv6_hdr));
    }
    if (at->tcp) {
        store_bytes(transport + 4, 4, load_bytes(transport + 4, 4) + offset);
        if (offset)
            transport[13] &= ~RTE_TCP_CWR_FLAG;
        if (offset + length < whole_length)
            transport[13] &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
    } else {
        put16(transport + 4, length - at->transport);
    }
    u8 *field = transport + request->csum_offset;
    u32 sum = get16(field) + (u16) ~(whole_length - at->transport) + (length - at->transport);
    sum = (sum & 0xffff) + (sum >> 16);
    put16(field, sum + (sum >> 16));
    finish_checksum(request, frame, length);
}

static bool segment(const struct virtio_net_hdr *request, const u8 *data, u32 length, frame_sink *sink, void *context) {
    struct layout at;
    if (!find_layout(request, data, length, &at))
        return false;
    u32 offset = 0;
    do {
        u32 part = at_most(request->gso_size, length - at.payload - offset);
        struct rte_mbuf *frame = buffer_allocate(at.payload + part);
        if (!frame)
            return false;
        memcpy(buffer_data(frame), data, at.payload);
        memcpy(buffer_data(frame) + at.payload, data + at.payload + offset, part);
        fit_headers(request, &at, buffer_data(frame), at.payload + part, offset, length);
        sink(context, frame);
        offset += part;
    } while (at.payload + offset < length);
    return true;
}

bool offload_finish(const struct virtio_net_hdr *request, const u8 *data, u32 length, frame_sink *sink, void *context) {
    bool needs_checksum = request->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM;
    if (needs_checksum && request->csum_start + request->csum_offset + 2u > length)
        return false;
    if (request->gso_type != VIRTIO_NET_HDR_GSO_NONE)
        return needs_checksum && segment(request, data, length, sink, context);
    struct rte_mbuf *frame = buffer_holding(data, length);
    if (!frame)
        return false;
    if (needs_checksum)
        finish_checksum(request, buffer_data(frame), length);
    sink(context, frame);
    return true;
}

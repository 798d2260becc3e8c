#include "offload.h"

#include "bits.h"
#include "buffer.h"

#include <rte_ether.h>
#include <rte_hash_crc.h>
#include <rte_ip.h>
#include <rte_tcp.h>

enum {
    GSO_UDP_SEGMENTS = 5,
    UDP_BYTES = 8,
    UDP_CHECKSUM_OFFSET = 6,
    SCTP_CHECKSUM_OFFSET = 8,
    GRE_HAS_CHECKSUM = 0x80
};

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
static void finish_checksum(u8 *start, u32 length, u32 field_offset) {
    u8 *field = start + field_offset;
    if (field_offset == SCTP_CHECKSUM_OFFSET && length >= SCTP_CHECKSUM_OFFSET + 4) {
        memset(field, 0, 4);
        u32 crc = UINT32_MAX;
        for (u32 i = 0; i < length; i++) // DPDK's function for a run of bytes needs them aligned
            crc = rte_hash_crc_1byte(start[i], crc);
        memcpy(field, &(u32){~crc}, 4);
        return;
    }
    u16 checksum = internet_checksum(start, length);
    put16(field, checksum || field_offset == offsetof(struct rte_tcp_hdr, cksum) ? checksum : 0xffff);
}

struct layout {
    u32 network, transport, payload;
    u32 inner_network; // in a tunnel, the IP header that `transport` belongs to; otherwise 0
    u32 tunnel_udp;    // or 0
    bool tcp;
};

static bool is_ipv4(const u8 *ip) {
    return ip[0] >> 4 == 4;
}

// Where the IP header at `at` and its extensions end, and what follows them. `limit` is at least 20 bytes on.
static u32 ip_end(const u8 *data, u32 at, u32 limit, u8 *protocol) {
    const u8 *ip = data + at;
    *protocol = ip[is_ipv4(ip) ? 9 : 6];
    if (is_ipv4(ip))
        return (ip[0] & 0xf) < 5 ? UINT32_MAX : at + (ip[0] & 0xf) * 4;
    u32 end = at + sizeof(struct rte_ipv6_hdr);
    for (; end + 8 <= limit; end += (data[end + 1] + 1) * 8) {
        if (*protocol != IPPROTO_HOPOPTS && *protocol != IPPROTO_ROUTING && *protocol != IPPROTO_DSTOPTS)
            break;
        *protocol = data[end];
    }
    return ip[0] >> 4 == 6 ? end : UINT32_MAX;
}

// Linux does not say where a tunnel's inner IP header is. It is the one that ends at the transport
// header, and whose length reaches the end of the frame.
static bool find_inner_network(const u8 *data, u32 length, u32 earliest, struct layout *at) {
    for (u32 start = at->transport - 20; start >= earliest; start -= 4) {
        u8 protocol;
        const u8 *ip = data + start;
        u32 claimed = is_ipv4(ip) ? get16(ip + 2) : get16(ip + 4) + sizeof(struct rte_ipv6_hdr);
        if (start + claimed == length && ip_end(data, start, at->transport, &protocol) == at->transport)
            return (at->inner_network = start);
    }
    return false;
}

static bool find_layout(const struct virtio_net_hdr *request, const u8 *data, u32 length, struct layout *at) {
    unsigned type = request->gso_type & ~VIRTIO_NET_HDR_GSO_ECN;
    *at = (struct layout){.network = RTE_ETHER_HDR_LEN, .transport = request->csum_start};
    at->tcp = type == VIRTIO_NET_HDR_GSO_TCPV4 || type == VIRTIO_NET_HDR_GSO_TCPV6;
    if ((!at->tcp && type != GSO_UDP_SEGMENTS) || !request->gso_size || at->transport < at->network + 20 ||
        at->transport + (at->tcp ? sizeof(struct rte_tcp_hdr) : UDP_BYTES) > length)
        return false;
    u16 eth_type;
    while (((eth_type = get16(data + at->network - 2)) == RTE_ETHER_TYPE_VLAN || eth_type == RTE_ETHER_TYPE_QINQ) &&
           at->network + 4 + 20 <= at->transport)
        at->network += 4;
    at->payload = at->transport + (at->tcp ? data[at->transport + 12] >> 4 << 2 : UDP_BYTES);
    if (at->payload > length || at->payload < at->transport + request->csum_offset + 2u ||
        (eth_type != RTE_ETHER_TYPE_IPV4 && eth_type != RTE_ETHER_TYPE_IPV6))
        return false;

    u8 protocol;
    u32 end = ip_end(data, at->network, at->transport, &protocol);
    if (end >= at->transport)
        return end == at->transport;
    if (protocol == IPPROTO_GRE && data[end] & GRE_HAS_CHECKSUM)
        return false;
    at->tunnel_udp = protocol == IPPROTO_UDP ? end : 0;
    return find_inner_network(data, length, end + (at->tunnel_udp ? UDP_BYTES : 0), at);
}

static void fit_ip(u8 *ip, u32 length, u32 segment_number) {
    if (!is_ipv4(ip)) {
        put16(ip + 4, length - sizeof(struct rte_ipv6_hdr));
        return;
    }
    put16(ip + 2, length);
    put16(ip + 4, get16(ip + 4) + segment_number);
    put16(ip + 10, 0);
    put16(ip + 10, internet_checksum(ip, (ip[0] & 0xf) * 4));
}

// The checksum field holds the pseudo-header's sum, which counts the bytes that were `cut_off`.
static void fit_checksum(u8 *start, u32 length, u32 field_offset, u32 cut_off) {
    u32 sum = get16(start + field_offset) + (u16)~cut_off;
    put16(start + field_offset, sum + (sum >> 16));
    finish_checksum(start, length, field_offset);
}

// `frame` has the large segment's headers, and the part of its payload that starts at `offset`.
static void fit_headers(const struct virtio_net_hdr *request, const struct layout *at, u8 *frame, u32 length,
                        u32 offset, u32 whole_length) {
    u8 *transport = frame + at->transport, *tunnel = frame + at->tunnel_udp;
    fit_ip(frame + at->network, length - at->network, offset / request->gso_size);
    if (at->inner_network)
        fit_ip(frame + at->inner_network, length - at->inner_network, offset / request->gso_size);
    if (at->tcp) {
        store_bytes(transport + 4, 4, load_bytes(transport + 4, 4) + offset);
        if (offset)
            transport[13] &= ~RTE_TCP_CWR_FLAG;
        if (offset + length < whole_length)
            transport[13] &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
    } else {
        put16(transport + 4, length - at->transport);
    }
    fit_checksum(transport, length - at->transport, request->csum_offset, whole_length - length);
    if (!at->tunnel_udp)
        return;
    put16(tunnel + 4, length - at->tunnel_udp);
    if (get16(tunnel + UDP_CHECKSUM_OFFSET))
        fit_checksum(tunnel, length - at->tunnel_udp, UDP_CHECKSUM_OFFSET, whole_length - length);
}

static bool segment(const struct virtio_net_hdr *request, const u8 *data, u32 length, frame_sink *sink, void *context) {
    struct layout at;
    if (!find_layout(request, data, length, &at))
        return false;
    u32 offset = 0;
    do {
        u32 part = at_most(request->gso_size, length - at.payload - offset);
        struct rte_mbuf *frame = at.payload + part > MAX_FRAME_BYTES ? NULL : buffer_allocate(at.payload + part);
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
    struct rte_mbuf *frame = length > MAX_FRAME_BYTES ? NULL : buffer_holding(data, length);
    if (!frame)
        return false;
    if (needs_checksum)
        finish_checksum(buffer_data(frame) + request->csum_start, length - request->csum_start, request->csum_offset);
    sink(context, frame);
    return true;
}

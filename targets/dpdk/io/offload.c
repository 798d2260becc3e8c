#include "offload.h"

#include "bits.h"
#include "buffer.h"
#include "drops.h"

#include <rte_ether.h>
#include <rte_hash_crc.h>
#include <rte_ip.h>
#include <rte_tcp.h>

enum {
    GSO_UDP_SEGMENTS = 5,
    UDP_BYTES = 8,
    UDP_CHECKSUM_OFFSET = 6,
    SCTP_CHECKSUM_OFFSET = 8,
    GRE_HAS_CHECKSUM = 0x80,
    IPV4_FRAGMENT_BITS = 0x3fff,
};
// The first is 64 KB in TCP's smallest segments on Linux. A frame of more than the second is cut as it arrives, since
// a burst of those would overflow the queues behind it.
enum { MOST_SEGMENTS = 1400, MOST_SEGMENTS_PUT_OFF = 128 };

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

// Where the IP header starts, after any VLAN tags. 0 unless that is at `latest` or before.
static u32 find_network(const u8 *data, u32 latest) {
    for (u32 at = RTE_ETHER_HDR_LEN; at <= latest; at += 4) {
        u16 type = get16(data + at - 2);
        if (type != RTE_ETHER_TYPE_VLAN && type != RTE_ETHER_TYPE_QINQ)
            return type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6 ? at : 0;
    }
    return 0;
}

static bool find_layout(const struct virtio_net_hdr *request, const u8 *data, u32 length, struct layout *at) {
    unsigned type = request->gso_type & ~VIRTIO_NET_HDR_GSO_ECN;
    *at = (struct layout){.network = RTE_ETHER_HDR_LEN, .transport = request->csum_start};
    at->tcp = type == VIRTIO_NET_HDR_GSO_TCPV4 || type == VIRTIO_NET_HDR_GSO_TCPV6;
    if ((!at->tcp && type != GSO_UDP_SEGMENTS) || !request->gso_size || at->transport < at->network + 20 ||
        at->transport + (at->tcp ? sizeof(struct rte_tcp_hdr) : UDP_BYTES) > length)
        return false;
    at->network = find_network(data, at->transport - 20);
    at->payload = at->transport + (at->tcp ? data[at->transport + 12] >> 4 << 2 : UDP_BYTES);
    if (at->payload > length || at->payload < at->transport + request->csum_offset + 2u || !at->network ||
        length - at->payload > (u32)MOST_SEGMENTS * request->gso_size)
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

static bool segment(const struct virtio_net_hdr *request, const struct layout *at, const u8 *data, u32 length,
                    frame_sink *sink, void *context) {
    u32 offset = 0;
    do {
        u32 part = at_most(request->gso_size, length - at->payload - offset);
        struct rte_mbuf *frame = at->payload + part > MAX_FRAME_BYTES ? NULL : buffer_allocate(at->payload + part);
        if (!frame)
            return false;
        memcpy(buffer_data(frame), data, at->payload);
        memcpy(buffer_data(frame) + at->payload, data + at->payload + offset, part);
        fit_headers(request, at, buffer_data(frame), at->payload + part, offset, length);
        sink(context, frame);
        offset += part;
    } while (at->payload + offset < length);
    return true;
}

static bool needs_checksum(const struct virtio_net_hdr *request) {
    return request->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM;
}

static bool has_checksum_within(const struct virtio_net_hdr *request, u32 length) {
    return needs_checksum(request) && request->csum_start + request->csum_offset + 2u <= length;
}

bool offload_finish_checksum(const struct virtio_net_hdr *request, u8 *data, u32 length) {
    if (!has_checksum_within(request, length))
        return !needs_checksum(request);
    finish_checksum(data + request->csum_start, length - request->csum_start, request->csum_offset);
    return true;
}

bool offload_finish(const struct virtio_net_hdr *request, const u8 *data, u32 length, frame_sink *sink, void *context) {
    struct layout at;
    if (request->gso_type != VIRTIO_NET_HDR_GSO_NONE)
        return has_checksum_within(request, length) && find_layout(request, data, length, &at) &&
               segment(request, &at, data, length, sink, context);
    struct rte_mbuf *frame = length > MAX_FRAME_BYTES ? NULL : buffer_holding(data, length);
    if (frame && offload_finish_checksum(request, buffer_data(frame), length))
        return sink(context, frame), true;
    rte_pktmbuf_free(frame);
    return false;
}

static u32 checksum_offset(u8 protocol) {
    return protocol == IPPROTO_TCP ? offsetof(struct rte_tcp_hdr, cksum) : UDP_CHECKSUM_OFFSET;
}

// Reads a whole TCP or UDP packet that has no IPv6 extensions, and ends where the frame does.
static bool read_plain(const u8 *ip, u32 length, struct unfinished *found) {
    if (length < sizeof(struct rte_ipv4_hdr) + UDP_BYTES)
        return false;
    bool four = is_ipv4(ip);
    u32 transport = four ? (ip[0] & 0xfu) * 4 : sizeof(struct rte_ipv6_hdr);
    u8 protocol = ip[four ? 9 : 6];
    u32 least = protocol == IPPROTO_TCP ? sizeof(struct rte_tcp_hdr) : UDP_BYTES;
    if ((four ? get16(ip + 2) != length || get16(ip + 6) & IPV4_FRAGMENT_BITS || transport < 20
              : ip[0] >> 4 != 6 || get16(ip + 4) + transport != length) ||
        (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) || transport + least > length)
        return false;
    u32 payload = transport + (protocol == IPPROTO_TCP ? ip[transport + 12] >> 4 << 2 : UDP_BYTES);
    found->ip_bytes = length;
    found->transport = transport;
    found->payload = payload;
    found->protocol = protocol;
    return payload >= transport + least && payload <= length &&
           (protocol == IPPROTO_TCP || get16(ip + transport + 4) == length - transport);
}

bool offload_put_off(const struct virtio_net_hdr *request, struct rte_mbuf *frame) {
    const u8 *data = buffer_data(frame);
    u32 network = needs_checksum(request) ? find_network(data, frame->data_len) : 0;
    struct unfinished work = {.offloads = OFFLOAD_CHECKSUM};
    if (!network || !read_plain(data + network, frame->data_len - network, &work) ||
        is_ipv4(data + network) != (get16(data + network - 2) == RTE_ETHER_TYPE_IPV4) ||
        request->csum_start != network + work.transport || request->csum_offset != checksum_offset(work.protocol))
        return false;
    if (request->gso_type != VIRTIO_NET_HDR_GSO_NONE) {
        bool four = is_ipv4(data + network);
        u32 payload_bytes = work.ip_bytes - work.payload;
        if ((request->gso_type & ~VIRTIO_NET_HDR_GSO_ECN) !=
                (four ? VIRTIO_NET_HDR_GSO_TCPV4 : VIRTIO_NET_HDR_GSO_TCPV6) ||
            work.protocol != IPPROTO_TCP || !request->gso_size ||
            payload_bytes > (u32)MOST_SEGMENTS_PUT_OFF * request->gso_size)
            return false;
        if (payload_bytes > request->gso_size) {
            work.segment_bytes = request->gso_size;
            work.offloads |=
                (four ? OFFLOAD_TCP4 : OFFLOAD_TCP6) | (request->gso_type & VIRTIO_NET_HDR_GSO_ECN ? OFFLOAD_ECN : 0);
        }
    }
    buffer_leave_unfinished(frame, work);
    return true;
}

// Where the IP header is now. A program of the user's may have changed more than ours does: then this is 0, and the
// frame stays as it is.
static u32 find_again(struct rte_mbuf *frame) {
    struct unfinished *work = buffer_unfinished(frame);
    if (buffer_is_unfinished(frame) && work->ip_bytes < frame->data_len &&
        read_plain(buffer_data(frame) + frame->data_len - work->ip_bytes, work->ip_bytes, work))
        return frame->data_len - work->ip_bytes;
    frame->ol_flags &= ~BUFFER_UNFINISHED;
    return 0;
}

bool offload_suits(struct rte_mbuf *frame, unsigned offloads) {
    if (!buffer_is_unfinished(frame))
        return true;
    const struct unfinished *work = buffer_unfinished(frame);
    // Whoever cuts it finds the IP header by the Ethernet type, which MPLS hides.
    return !(work->offloads & ~offloads) &&
           (!work->segment_bytes ||
            find_network(buffer_data(frame), frame->data_len) + work->ip_bytes == frame->data_len);
}

void offload_describe(struct rte_mbuf *frame, struct virtio_net_hdr *request) {
    *request = (struct virtio_net_hdr){0};
    u32 network = find_again(frame);
    if (!network)
        return;
    const struct unfinished *work = buffer_unfinished(frame);
    u8 *ip = buffer_data(frame) + network;
    request->flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
    request->csum_start = network + work->transport;
    request->csum_offset = checksum_offset(work->protocol);
    u32 sum = (u16) ~(is_ipv4(ip) ? internet_checksum(ip + 12, 8) : internet_checksum(ip + 8, 32)) + work->protocol +
              work->ip_bytes - work->transport;
    sum = (sum & 0xffff) + (sum >> 16);
    put16(ip + work->transport + request->csum_offset, sum + (sum >> 16));
    if (!work->segment_bytes)
        return;
    request->gso_type = (is_ipv4(ip) ? VIRTIO_NET_HDR_GSO_TCPV4 : VIRTIO_NET_HDR_GSO_TCPV6) |
                        (work->offloads & OFFLOAD_ECN ? VIRTIO_NET_HDR_GSO_ECN : 0);
    request->gso_size = work->segment_bytes;
    request->hdr_len = network + work->payload;
}

struct heirs {
    struct rte_mbuf *whole;
    frame_sink *sink;
    void *context;
};

static void pass_on(void *context, struct rte_mbuf *piece) {
    const struct heirs *heirs = context;
    buffer_inherit_origin(piece, heirs->whole);
    P4_ADD(own_books()->pieces, 1);
    heirs->sink(heirs->context, piece);
}

void offload_complete(struct rte_mbuf *frame, frame_sink *sink, void *context) {
    struct virtio_net_hdr request;
    offload_describe(frame, &request);
    if (request.gso_type == VIRTIO_NET_HDR_GSO_NONE) {
        offload_finish_checksum(&request, buffer_data(frame), frame->data_len);
        frame->ol_flags &= ~BUFFER_UNFINISHED;
        return sink(context, frame);
    }
    struct layout at = {.network = frame->data_len - buffer_unfinished(frame)->ip_bytes,
                        .transport = request.csum_start,
                        .payload = request.hdr_len,
                        .tcp = true};
    if (segment(&request, &at, buffer_data(frame), frame->data_len, pass_on, &(struct heirs){frame, sink, context})) {
        P4_ADD(own_books()->pieces, -1);
        buffer_free(frame);
    } else {
        drop(frame, DROP_NO_BUFFER);
    }
}

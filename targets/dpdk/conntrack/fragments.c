#include "fragments.h"

#include "datagrams.h"
#include "ip_packet.h"
#include "payload_checksums.h"

enum { IPV4_FRAGMENT_AT = 6, IPV4_MORE = 0x2000, IPV4_OFFSET = 0x1fff, IPV4_PROTOCOL_AT = 9 };
enum { IPV6_NEXT_AT = 6, FRAGMENT_HEADER_BYTES = 8, IPV6_MORE = 1, IPV6_OFFSET = 0xfff8 };

static bool read_ipv4(const u8 *ip, struct fragment *fragment, struct tuple *key) {
    u16 place = wire16(ip + IPV4_FRAGMENT_AT);
    fragment->header_bytes = (ip[0] & 0xf) * 4;
    fragment->offset = (place & IPV4_OFFSET) * 8;
    fragment->last = !(place & IPV4_MORE);
    key->src_port = wire16(ip + 4);
    key->protocol = ip[IPV4_PROTOCOL_AT];
    return sum_is_right(sum_of(ip, fragment->header_bytes));
}

// Like the parser, this passes over a fragment header that holds a whole packet.
static bool read_ipv6(const u8 *ip, u32 length, struct fragment *fragment, struct tuple *key) {
    for (u32 named_at = IPV6_NEXT_AT, at = IPV6_BYTES; at + FRAGMENT_HEADER_BYTES <= length;) {
        u8 protocol = ip[named_at];
        u16 place = wire16(ip + at + 2);
        if (protocol == IPPROTO_FRAGMENT && place) {
            fragment->header_bytes = at + FRAGMENT_HEADER_BYTES;
            fragment->named_at = named_at;
            fragment->offset = place & IPV6_OFFSET;
            fragment->last = !(place & IPV6_MORE);
            key->src_port = wire16(ip + at + 4);
            key->dst_port = wire16(ip + at + 6);
            key->kind = TUPLE_IPV6;
            return true;
        }
        named_at = at;
        if (protocol == IPPROTO_FRAGMENT)
            at += FRAGMENT_HEADER_BYTES;
        else
            at += protocol == IPPROTO_AH ? (ip[at + 1] + 2) * 4 : (ip[at + 1] + 1) * 8;
    }
    return false;
}

void ct_hold_fragment(struct packet *packet, u8 *ipv4, u8 *ipv6, u16 zone, u32 *datagram) {
    struct ip_packet ip = ip_packet_of(ipv4, ipv6);
    u32 size = ip_address_bytes(ip);
    struct tuple key = {.src = address_from_wire(ip_addresses(ip), size),
                        .dst = address_from_wire(ip_addresses(ip) + size, size),
                        .zone = zone};
    struct fragment fragment = {.bytes = packet->frame->data_len - link_bytes(packet, ip),
                                .in_port = buffer_in_port(packet->frame)};
    bool sound = ip.ipv6 ? read_ipv6(ip.start, ip_length(ip), &fragment, &key) : read_ipv4(ip.start, &fragment, &key);
    fragment.length = ip_length(ip) - fragment.header_bytes;
    guard_take(&datagrams_lock);
    *datagram = sound ? datagram_add(&key, &fragment, ip.start) : UNSOUND_FRAGMENT;
    guard_give(&datagrams_lock);
    if (sound)
        packet_absorb(packet);
}

// The whole has the first fragment's headers, but no fragment header.
static u32 whole_header_bytes(const struct datagram *datagram, bool ipv6) {
    return datagram->fragments->header_bytes - (ipv6 ? FRAGMENT_HEADER_BYTES : 0);
}

static void write_whole(const struct datagram *datagram, struct ip_packet whole) {
    const struct fragment *first = datagram->fragments;
    u32 header_bytes = whole_header_bytes(datagram, whole.ipv6);
    memcpy(whole.start, first->packet, header_bytes);
    if (whole.ipv6)
        whole.start[first->named_at] = first->packet[header_bytes];
    else
        set_wire16(whole.start + IPV4_FRAGMENT_AT, 0);
    ip_set_length(whole, header_bytes + datagram->received);
    for (const struct fragment *each = first; each; each = each->next)
        memcpy(whole.start + header_bytes + each->offset, each->packet + each->header_bytes, each->length);
}

static void send_whole(struct packet *packet, struct ip_packet ip, struct datagram *datagram) {
    struct ip_packet whole;
    u32 length = whole_header_bytes(datagram, ip.ipv6) + datagram->received;
    if (link_bytes(packet, ip) + length > LONGEST_RESENT_FRAME)
        return datagram_drop(datagram, FRAGMENT_TOO_BIG);
    struct packet *kept = packet_in_place_of(packet, ip, length, &whole);
    if (kept) {
        write_whole(datagram, whole);
        packet_send_again(kept);
    }
}

// A helper may have changed the length of the whole, so the last fragment takes whatever is `left`.
static void send_fragment(const struct packet *packet, struct ip_packet whole, const struct fragment *fragment,
                          const u8 *data, u32 left) {
    u32 header_bytes = fragment->header_bytes;
    u32 length = fragment->last || left < fragment->length ? left : fragment->length;
    u32 padding = fragment->bytes - header_bytes - fragment->length;
    struct ip_packet ip;
    struct packet *kept = packet_in_place_of(packet, whole, header_bytes + length + padding, &ip);
    if (!kept)
        return;
    memcpy(ip.start, fragment->packet, header_bytes);
    memcpy(ip_addresses(ip), ip_addresses(whole), 2 * ip_address_bytes(ip));
    memcpy(ip.start + header_bytes, data, length);
    memcpy(ip.start + header_bytes + length, fragment->packet + fragment->bytes - padding, padding);
    if (length == left) {
        u8 *place = ip.start + (ip.ipv6 ? header_bytes - FRAGMENT_HEADER_BYTES + 2 : IPV4_FRAGMENT_AT);
        set_wire16(place, wire16(place) & ~(ip.ipv6 ? IPV6_MORE : IPV4_MORE));
    }
    ip_set_length(ip, header_bytes + length);
    packet_send_again(kept);
}

static void send_fragments(struct packet *packet, struct ip_packet whole, struct datagram *datagram) {
    u32 header_bytes = whole_header_bytes(datagram, whole.ipv6), length = ip_length(whole) - header_bytes;
    for (const struct fragment *each = datagram->fragments; each && each->offset < length; each = each->next)
        send_fragment(packet, whole, each, whole.start + header_bytes + each->offset, length - each->offset);
    datagram_free(datagram);
}

static void send_numbered(void (*send)(struct packet *, struct ip_packet, struct datagram *), struct packet *packet,
                          struct ip_packet ip, u32 number) {
    guard_take(&datagrams_lock);
    struct datagram *datagram = datagram_numbered(number, packet);
    if (datagram)
        send(packet, ip, datagram);
    guard_give(&datagrams_lock);
}

void ct_send_whole(struct packet *packet, u8 *ipv4, u8 *ipv6, u32 number) {
    send_numbered(send_whole, packet, ip_packet_of(ipv4, ipv6), number);
}

void ct_send_fragments(struct packet *packet, u8 *ipv4, u8 *ipv6, u32 number) {
    packet_absorb(packet);
    send_numbered(send_fragments, packet, ip_packet_of(ipv4, ipv6), number);
}

#include "ip_packet.h"

#include "payload_checksums.h"

u128 address_from_wire(const u8 *at, u32 bytes) {
    u128 address = 0;
    for (u32 i = 0; i < bytes; i++)
        address = address << 8 | at[i];
    return address;
}

void set_checksum(u8 *field, u64 sum) {
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    memcpy(field, &(u16){~sum}, 2);
}

void ip_set_length(struct ip_packet ip, u32 length) {
    if (ip.ipv6)
        return set_wire16(ip.start + 4, length - IPV6_BYTES);
    set_wire16(ip.start + 2, length);
    set_wire16(ip.start + 10, 0);
    set_checksum(ip.start + 10, sum_of(ip.start, (ip.start[0] & 0xf) * 4));
}

struct packet *packet_in_place_of(const struct packet *packet, struct ip_packet ip, u32 length,
                                  struct ip_packet *room) {
    u32 link = link_bytes(packet, ip);
    struct rte_mbuf *frame = buffer_allocate(link + length);
    struct packet *kept = frame ? packet_keep(packet) : NULL;
    if (!kept) {
        rte_pktmbuf_free(frame);
        P4_ADD(own_books()->remade, 1);
        count_drop(buffer_in_port(packet->frame), DROP_NO_BUFFER);
        return NULL;
    }
    buffer_inherit_origin(frame, kept->frame);
    if (buffer_is_unfinished(kept->frame)) {
        buffer_leave_unfinished(frame, *buffer_unfinished(kept->frame));
        buffer_unfinished(frame)->ip_bytes = length;
    }
    buffer_free(kept->frame);
    kept->frame = frame;
    memcpy(buffer_data(frame), buffer_data(packet->frame), link);
    *room = (struct ip_packet){buffer_data(frame) + link, ip.ipv6};
    return kept;
}

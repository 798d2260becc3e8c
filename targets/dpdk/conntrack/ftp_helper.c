#include "ftp_helper.h"

#include "ftp_text.h"
#include "payload_checksums.h"
#include "roles.h"

enum { MOST_IN_A_SEGMENT = SKEW_STEPS };

struct announcement {
    struct ftp_endpoint said;
    char text[FTP_ENDPOINT_BYTES]; // what the other side is to read
    int length;
};

struct announcements {
    u32 count;
    struct announcement each[MOST_IN_A_SEGMENT];
};

static const char *text_of(const struct segment *segment) {
    return (const char *)segment->tcp + tcp_header_bytes(segment->tcp);
}

static const char *end_of(const struct segment *segment) {
    return (const char *)segment->tcp + segment->length;
}

static u32 sequence_at(const struct segment *segment, const char *at) {
    return wire32(segment->tcp + TCP_SEQUENCE_AT) + (u32)(at - text_of(segment));
}

static u128 own_address(const struct segment *segment) {
    return connections.ends[segment->end].tuple.src;
}

static u128 translated_address(const struct segment *segment) {
    return connections.ends[segment->end ^ 1].tuple.dst;
}

static bool is_mid_line(const struct ftp_stream *stream, u32 sequence) {
    return (stream->mid_line_count > 0 && stream->mid_line[0] == sequence) ||
           (stream->mid_line_count > 1 && stream->mid_line[1] == sequence);
}

static void note_mid_line(struct ftp_stream *stream, u32 sequence) {
    if (is_mid_line(stream, sequence))
        return;
    stream->mid_line[1] = stream->mid_line[0];
    stream->mid_line[0] = sequence;
    stream->mid_line_count += stream->mid_line_count < 2;
}

// Returns whether all are sound. A host may announce only itself, or it could open a way to any other.
// Nor is the rest of a long line, such as a file name, ever taken for a command.
static bool read_announcements(const struct segment *segment, struct ftp_stream *stream, struct announcements *found) {
    for (const char *line = text_of(segment), *end = end_of(segment), *next; line < end; line = next) {
        const char *newline = memchr(line, '\n', end - line);
        next = newline ? newline + 1 : end;
        struct ftp_endpoint said = {.address = own_address(segment)};
        enum ftp_line kind = is_mid_line(stream, sequence_at(segment, line))
                                 ? FTP_OTHER
                                 : ftp_read_line(line, next, segment->end & 1, segment->ip.ipv6, &said);
        if (!newline)
            note_mid_line(stream, sequence_at(segment, end));
        if (kind == FTP_OTHER)
            continue;
        bool itself = said.address == own_address(segment) || said.address == translated_address(segment);
        if (kind == FTP_MALFORMED || !itself || found->count == MOST_IN_A_SEGMENT)
            return false;
        found->each[found->count++].said = said;
    }
    return true;
}

static int growth_of(const struct announcement *announcement) {
    return announcement->length - (announcement->said.end - announcement->said.start);
}

// Returns whether the other side must read something else.
static bool expect_announced(const struct segment *segment, struct announcement *announcement) {
    struct ftp_endpoint said = announcement->said, told = said;
    told.address = translated_address(segment);
    told.port = expect(&connections.ends[segment->end].role->expected, segment->end, said.port, said.port,
                       told.address != own_address(segment));
    announcement->length = ftp_write_endpoint(&told, segment->ip.ipv6, announcement->text);
    return told.port != said.port || (told.address != said.address && said.form != FTP_PORT_ALONE);
}

static u8 *append(u8 *to, const void *start, const void *end) {
    size_t length = (const u8 *)end - (const u8 *)start;
    return (u8 *)memcpy(to, start, length) + length;
}

static void send_rewritten(const struct segment *segment, const struct announcements *changed, int growth) {
    struct ip_packet ip;
    u32 ip_bytes = ip_length(segment->ip) + growth, tcp_bytes = segment->length + growth;
    struct packet *kept = packet_in_place_of(segment->packet, segment->ip, ip_bytes, &ip);
    if (!kept)
        return;
    u8 *to = ip.start, *tcp = ip.start + ip_bytes - tcp_bytes;
    const void *from = segment->ip.start;
    for (const struct announcement *each = changed->each; each < changed->each + changed->count; each++) {
        to = append(append(to, from, each->said.start), each->text, each->text + each->length);
        from = each->said.end;
    }
    append(to, from, end_of(segment));
    ip_set_length(ip, ip_bytes);
    set_wire16(tcp + TCP_CHECKSUM_AT, 0);
    u64 pseudo_header = htons(IPPROTO_TCP) + htons(tcp_bytes) + sum_of(ip_addresses(ip), 2 * ip_address_bytes(ip));
    set_checksum(tcp + TCP_CHECKSUM_AT, pseudo_header + sum_of(tcp, tcp_bytes));
    packet_send_again(kept);
}

enum help ftp_help(const struct segment *segment) {
    struct ftp_stream *stream = &connections.ends[segment->end].role->streams[segment->end & 1];
    struct announcements found = {0}, changed = {0};
    bool sound = !segment->valid || read_announcements(segment, stream, &found);
    int growth = 0;
    for (struct announcement *each = found.each; sound && each < found.each + found.count; each++) {
        if (expect_announced(segment, each) && segment->translating) {
            changed.each[changed.count++] = *each;
            growth += growth_of(each);
            skew_note(&stream->skew, sequence_at(segment, each->said.end), growth_of(each));
        }
    }
    if (segment->translating)
        skew_sequence(&stream->skew, segment->tcp);
    if (!changed.count)
        return sound ? HELP_DONE : HELP_INVALID;
    send_rewritten(segment, &changed, growth);
    packet_absorb(segment->packet);
    return HELP_RESENT;
}

#include "tcp_skew.h"

#include "ip_packet.h"
#include "payload_checksums.h"

enum { FLAG_ACK = 0x10, OPTION_END = 0, OPTION_PADDING = 1, OPTION_SACK = 5 };

static bool not_before(u32 a, u32 b) {
    return (a - b) >> 31 == 0;
}

void skew_note(struct skew *skew, u32 end, int growth) {
    struct skew_step latest = skew->count ? skew->steps[skew->count - 1] : (struct skew_step){end - 1, 0};
    if (!growth || not_before(latest.from, end))
        return;
    if (skew->count == SKEW_STEPS) {
        skew->before_steps = skew->steps[0].total;
        memmove(skew->steps, skew->steps + 1, --skew->count * sizeof *skew->steps);
    }
    skew->steps[skew->count++] = (struct skew_step){end, latest.total + growth};
}

static u32 total_at(const struct skew *skew, u32 number, bool as_received) {
    for (u32 i = skew->count; i-- > 0;)
        if (not_before(number, skew->steps[i].from + (as_received ? skew->steps[i].total : 0)))
            return skew->steps[i].total;
    return skew->before_steps;
}

// `sum_before` is the header's, with its checksum, before it was changed.
static void mend_checksum(u8 *tcp, u64 sum_before) {
    set_wire16(tcp + TCP_CHECKSUM_AT, 0);
    set_checksum(tcp + TCP_CHECKSUM_AT, sum_of(tcp, tcp_header_bytes(tcp)) + 0xffff - sum_before % 0xffff);
}

void skew_sequence(const struct skew *skew, u8 *tcp) {
    if (!skew->count)
        return;
    u64 sum = sum_of(tcp, tcp_header_bytes(tcp));
    u32 sequence = wire32(tcp + TCP_SEQUENCE_AT);
    set_wire32(tcp + TCP_SEQUENCE_AT, sequence + total_at(skew, sequence, false));
    mend_checksum(tcp, sum);
}

static void unskew(const struct skew *skew, u8 *number) {
    set_wire32(number, wire32(number) - total_at(skew, wire32(number), true));
}

void unskew_acknowledgments(const struct skew *skew, u8 *tcp) {
    if (!skew->count || !(tcp[TCP_FLAGS_AT] & FLAG_ACK))
        return;
    u32 end = tcp_header_bytes(tcp);
    u64 sum = sum_of(tcp, end);
    unskew(skew, tcp + TCP_ACKNOWLEDGMENT_AT);
    for (u32 at = TCP_BYTES, length; at + 2 <= end && tcp[at] != OPTION_END; at += length) {
        length = tcp[at] == OPTION_PADDING ? 1 : tcp[at + 1];
        if (length == 0 || at + length > end)
            break;
        for (u32 edge = 2; tcp[at] == OPTION_SACK && edge + 4 <= length; edge += 4)
            unskew(skew, tcp + at + edge);
    }
    mend_checksum(tcp, sum);
}

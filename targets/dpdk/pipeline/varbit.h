// A header's field of variable length. The header has only one, so its length follows from the header's.
#pragma once

#include "packet.h"

struct varbit {
    unsigned header;
    unsigned offset; // in bytes
};

P4_INLINE u32 varbit_bytes(const struct p4_packet *p, unsigned header) {
    return header_is_placed(p, header) ? header_bytes(p, header) - p4_headers[header].fixed_bytes : 0;
}

P4_INLINE u8 *varbit_data(const struct p4_packet *p, struct varbit field) {
    return p->headers[field.header] + field.offset;
}

static inline bool varbit_equal(const struct p4_packet *p, struct varbit a, struct varbit b) {
    u32 bytes = varbit_bytes(p, a.header);
    return bytes == varbit_bytes(p, b.header) && (!bytes || memcmp(varbit_data(p, a), varbit_data(p, b), bytes) == 0);
}

// The header may grow, so it moves to the scratch space.
static inline void varbit_copy(struct p4_packet *p, struct varbit to, struct varbit from) {
    if (!header_valid(p, to.header) || to.header == from.header)
        return;
    const struct p4_header_info *info = &p4_headers[to.header];
    u32 old_bytes = varbit_bytes(p, to.header);
    u32 bytes = at_most(varbit_bytes(p, from.header), info->max_bytes - info->fixed_bytes);
    const u8 *old = p->headers[to.header];
    u8 *moved = header_place_in_scratch(p, to.header, info->fixed_bytes + bytes);
    memmove(moved, old, to.offset);
    memmove(moved + to.offset + bytes, old + to.offset + old_bytes, info->fixed_bytes - to.offset);
    if (bytes)
        memcpy(moved + to.offset, varbit_data(p, from), bytes);
}

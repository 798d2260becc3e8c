// The lowered program's tables and other externs, which are those of the built-in target's runtime.
#pragma once

#include "passes.h"
#include "program.h"
#include "stages.h"

struct t4p4s_packet {
    struct packet common;
    struct staged_packet *staged;
};

P4_INLINE struct staged_packet *stage_of(const struct packet *packet) {
    return ((const struct t4p4s_packet *)packet)->staged;
}

void externs_init(void);
// Zeroes all but what a field list preserves. They are numbered as in `struct packet`.
void externs_clear_metadata(struct lowered_metadata *meta, unsigned field_list);

// How a compiled P4 program describes itself to the code that does not depend on it.
#pragma once

#include "meter.h"

enum { P4_DROP_PORT = 511, P4_CPU_PORT = 510, P4_PORT_LIMIT = 512 };

enum p4_match_kind { P4_MATCH_EXACT, P4_MATCH_LPM, P4_MATCH_TERNARY };

// A key field or an action parameter: an integer of `size` bytes at `offset`.
struct p4_field_info {
    const char *name;
    u16 offset;
    u8 size;
    u8 bits;
    enum p4_match_kind kind;
};

struct p4_action_info {
    const char *name;
    const struct p4_field_info *parameters;
    unsigned parameter_count;
    bool is_miss; // it has @p4vs_miss
};

// The highest priority wins. An LPM entry's priority is its prefix length.
struct p4_match {
    const u64 *value;
    const u64 *mask;
    int32_t priority;
};

struct p4_call {
    unsigned action; // an index into the table's actions
    const u64 *data;
};

struct p4_constant_entry {
    struct p4_match match;
    struct p4_call call;
};

struct p4_table_info {
    const char *name;
    enum p4_match_kind kind;
    u32 capacity;
    const struct p4_field_info *key;
    unsigned key_fields;
    unsigned key_words;
    const struct p4_action_info *actions;
    unsigned action_count;
    unsigned data_words;
    bool has_direct; // each entry has a `struct p4_direct`
    bool memoized;
    unsigned port_word; // where the key has the packet's port
    u64 port_mask;      // 0 if it has none, or if the table is exact
    struct p4_call default_call;
    const struct p4_constant_entry *constant_entries;
    unsigned constant_entry_count;
};

// Each core has its own of every counter, which only it writes.
struct p4_counter {
    u64 packets;
    u64 bytes;
};

P4_INLINE void p4_count(struct p4_counter *counter, u32 bytes) {
    P4_ADD(counter->packets, 1);
    P4_ADD(counter->bytes, bytes);
}

P4_INLINE void p4_counter_add(struct p4_counter *total, const struct p4_counter *part) {
    total->packets += P4_PEEK(part->packets);
    total->bytes += P4_PEEK(part->bytes);
}

// The cores' parts of a direct counter are a cache line apart.
enum { DIRECT_STRIDE = CACHE_LINE / sizeof(struct p4_counter) };

P4_INLINE void p4_count_direct(struct p4_counter *parts, u32 bytes) {
    p4_count(&parts[this_core * DIRECT_STRIDE], bytes);
}

P4_INLINE struct p4_counter p4_direct_total(const struct p4_counter *parts) {
    struct p4_counter total = {0, 0};
    FOR_EACH_CORE(core) {
        p4_counter_add(&total, &parts[core * DIRECT_STRIDE]);
    }
    return total;
}

// What an entry keeps when it is modified.
struct p4_direct {
    struct p4_meter *meter;
    struct p4_counter counter[];
};

struct p4_counter_info {
    const char *name;
    struct p4_counter **cells; // each core's, up to a NULL
    u32 size;
};

P4_INLINE struct p4_counter p4_counter_total(const struct p4_counter_info *array, u32 index) {
    struct p4_counter total = {0, 0};
    for (struct p4_counter **cells = array->cells; *cells; cells++)
        p4_counter_add(&total, *cells + index);
    return total;
}

struct p4_register_info {
    const char *name;
    void *cells;
    u32 size;
    u8 cell_bytes;
    u8 bits;
    bool is_unguarded; // it is used among a library's functions, so generated code leaves it to that to guard it
};

struct p4_meter_info {
    const char *name;
    struct p4_meter **cells;
    u32 size;
    bool counts_bytes;
};

struct p4_library_info {
    const char *name;
    const struct extern_library *hooks;
};

// Where a packet waits for its burst: to look up a table, or at a pause.
struct p4_stop_info {
    bool has_table;
    unsigned table;
    unsigned key_words;
    const u64 *hold_mask; // NULL without @p4vs_hold_by
};

struct p4_header_info {
    u32 fixed_bytes;
    u32 max_bytes;
    u32 scratch_offset;
    u128 union_siblings;
};

struct p4_program {
    const struct p4_table_info *tables;
    unsigned table_count;
    const struct p4_counter_info *counters;
    unsigned counter_count;
    const struct p4_register_info *registers;
    unsigned register_count;
    const struct p4_meter_info *meters;
    unsigned meter_count;
    const struct p4_library_info *libraries; // up to one with no name
    bool shows_order;                        // it has state, a clock or several passes
    void (*use_own_counters)(void);          // for each core's thread, once the cells are there
};

extern const struct p4_program p4_compiled;

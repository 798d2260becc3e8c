// A forwarding core's side of a table. A lookup takes no lock, and gives NULL on a miss.
// An entry stays readable until the core next reports that it is quiescent, or looks up another burst in its table.
#pragma once

#include "table.h"

P4_INLINE bool p4_table_is_empty(const struct p4_table *table) {
    return P4_PEEK(table->count) == 0;
}

P4_INLINE const struct p4_entry *p4_table_default(const struct p4_table *table) {
    return P4_ACQUIRE(table->default_entry);
}

const struct p4_entry *p4_table_lookup(const struct p4_table *table, const p4_word *key);
const struct p4_entry *p4_table_lookup_word(const struct p4_table *table, u64 key);

// With `words` and `key_offset` constant, the usual hit is a few instructions.
P4_INLINE const struct p4_entry *p4_table_lookup_exact(const struct p4_table *table, const p4_word *key, unsigned words,
                                                       unsigned key_offset) {
    if (words != 1)
        return subtable_find(P4_ACQUIRE(table->exact), key);
    const struct p4_entry *entry = P4_ACQUIRE(table->shortcuts[shortcut_of(*key)]);
    return P4_LIKELY(entry && entry->words[key_offset] == *key) ? entry : p4_table_lookup_word(table, *key);
}

// Looks up keys[i] into found[i] for each bit i of `packets`. Returns those that missed, or whose entry
// stands for a miss.
u32 p4_table_lookup_burst(struct p4_table *table, const p4_word *const keys[P4_BURST], u32 packets,
                          const struct p4_entry *found[P4_BURST]);

P4_INLINE struct table_work *own_work(struct p4_table *table) {
    return (struct table_work *)core_line(table->work, this_core);
}

// For packets of the last burst whose results go unused, since they will be looked up again.
P4_INLINE void p4_table_uncount(struct p4_table *table, u32 packets) {
    struct table_work *work = own_work(table);
    P4_ADD(work->memo_hits, -(u64)__builtin_popcount(work->recalled & packets));
}

// This core's work of searching and of missing, in all tables, counted in probes of a subtable.
extern P4_PER_THREAD u64 p4_probes;

P4_INLINE void p4_table_count_probes(struct p4_table *table, u64 probes) {
    P4_ADD(own_work(table)->probes, probes);
    p4_probes += probes;
}

// A P4 table as a tuple space: one subtable for each mask. An exact table has one.
//
// This is the writer's side: one thread at a time, which calls rcu_reclaim() after a batch of writes.
// table_lookup.h is the forwarding core's.
#pragma once

#include "memo.h"

// The order in which subtables are searched: by priority, then by hits. Replaced whole, never changed.
struct search_order {
    u32 count;
    struct memo_key memo_key;
    struct search_step {
        struct subtable *subtable;
        int32_t max_priority;
        u32 source;
    } steps[];
};

enum { SHORTCUTS = 1 << 16 };

struct p4_table {
    const struct p4_table_info *info;
    struct subtable *exact;
    struct search_order *order;
    struct p4_entry *default_entry;
    u32 count;
    struct memo *memo;        // NULL without @p4vs_memo_of
    u64 probes;               // of subtables, by bursts
    struct p4_counter misses; // the default entry's direct counter
    // An exact key of one word is mostly an id from a dense range, which needs no hash. Of entries that share a
    // place here, one at most has it. Pages that no key reaches cost no memory.
    struct p4_entry *shortcuts[SHORTCUTS];
} __attribute__((aligned(64)));

P4_INLINE u32 shortcut_of(u64 key) {
    return (u32)(key + (key >> 32) * 0x9e5) % SHORTCUTS;
}

extern struct p4_table p4_tables[];

enum p4_result { P4_OK, P4_EXISTS, P4_NOT_FOUND, P4_FULL };

// The table must be static, and new to p4_table_init(). Both leave it with its constant entries and its program's
// default action.
bool p4_table_init(struct p4_table *table, const struct p4_table_info *info);
bool p4_table_reset(struct p4_table *table);

enum p4_result p4_table_insert(struct p4_table *table, struct p4_match match, struct p4_call call);
enum p4_result p4_table_modify(struct p4_table *table, struct p4_match match, struct p4_call call);
enum p4_result p4_table_delete(struct p4_table *table, struct p4_match match);
enum p4_result p4_table_set_default(struct p4_table *table, struct p4_call call);

const struct p4_entry *p4_table_find(const struct p4_table *table, struct p4_match match);

typedef void p4_visitor(void *context, struct p4_match match, const struct p4_entry *entry);
void p4_table_visit(const struct p4_table *table, p4_visitor *visitor, void *context);

// Moves the subtables that were hit most since the last call to the front, and narrows the memo's key
// if masks have gone. Call it some tens of times a second.
void p4_table_reorder(struct p4_table *table);

P4_INLINE struct p4_direct *p4_entry_direct(const struct p4_entry *entry, unsigned data_words) {
    return (struct p4_direct *)(uintptr_t)entry->words[data_words];
}

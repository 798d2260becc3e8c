// A P4 table as a tuple space: one subtable for each mask. An exact table has one.
//
// If the key has the packet's port, the table is *partitioned*: entries that name one port are in a tuple space of that
// port's own, and the rest in one for any port. A lookup searches those two, whatever masks other ports have.
//
// This is the writer's side: one thread at a time, which calls rcu_reclaim() after a batch of writes.
// table_lookup.h is the forwarding cores'.
#pragma once

#include "memo.h"

// The order in which subtables are searched: by priority, then by hits. Replaced whole, never changed.
struct search_order {
    u32 count;
    struct memo *memo; // may be NULL
    struct search_step {
        struct subtable *subtable;
        int32_t max_priority;
        u32 source;
    } steps[];
};

struct partition {
    struct search_order *order; // NULL until its first entry
    struct memo_log *log;       // so is this, and always without @p4vs_memo_of
};

enum { SHORTCUTS = 1 << 16, ANY_PORT = P4_PORT_LIMIT };

struct table_work {
    u64 probes; // of subtables, by bursts
    u64 memo_hits;
    u32 recalled; // the packets of the last burst that are among those hits
};

struct p4_table {
    const struct p4_table_info *info;
    struct subtable *exact;
    struct p4_entry *default_entry;
    u32 count;
    u32 reorderings;
    struct table_work *work; // in each core's line

    // The default entry's direct counter.
    struct p4_counter misses[MOST_CORES * DIRECT_STRIDE] __attribute__((aligned(CACHE_LINE)));

    struct partition partitions[ANY_PORT + 1] __attribute__((aligned(64)));
    // An exact key of one word is mostly an id from a dense range, which needs no hash. Of entries that share a
    // place here, one at most has it. Pages that no key reaches cost no memory.
    struct p4_entry *shortcuts[SHORTCUTS];
} __attribute__((aligned(64)));

P4_INLINE u32 shortcut_of(u64 key) {
    return (u32)(key + (key >> 32) * 0x9e5) % SHORTCUTS;
}

// For a table with a `port_mask`. Numbers that no port can have share the partitions of those that can.
P4_INLINE u32 p4_table_port(const struct p4_table *table, const p4_word *key) {
    const struct p4_table_info *info = table->info;
    return ((key[info->port_word] & info->port_mask) >> __builtin_ctzll(info->port_mask)) % P4_PORT_LIMIT;
}

// Where the key starts in an entry's words.
P4_INLINE unsigned p4_table_key_offset(const struct p4_table *table) {
    return table->info->data_words + table->info->has_direct;
}

// For the writer: visits those that have an order.
#define P4_FOR_EACH_PARTITION(each, table)                                                                             \
    for (__typeof__(&(table)->partitions[0]) each = (table)->partitions; each <= &(table)->partitions[ANY_PORT];       \
         each++)                                                                                                       \
        if (each->order)

extern struct p4_table p4_tables[];

enum p4_result { P4_OK, P4_EXISTS, P4_NOT_FOUND, P4_FULL };

// The table must be zero, or one that was in use and has no reader now. Both leave it with its constant entries and
// its program's default action.
bool p4_table_init(struct p4_table *table, const struct p4_table_info *info);
bool p4_table_reset(struct p4_table *table);

enum p4_result p4_table_insert(struct p4_table *table, struct p4_match match, struct p4_call call);
enum p4_result p4_table_modify(struct p4_table *table, struct p4_match match, struct p4_call call);
enum p4_result p4_table_delete(struct p4_table *table, struct p4_match match);
enum p4_result p4_table_set_default(struct p4_table *table, struct p4_call call);

const struct p4_entry *p4_table_find(const struct p4_table *table, struct p4_match match);

// The subtables of all partitions.
u32 p4_table_mask_count(const struct p4_table *table);

// Of all cores.
struct table_work p4_table_work(const struct p4_table *table);

typedef void p4_visitor(void *context, struct p4_match match, const struct p4_entry *entry);
void p4_table_visit(const struct p4_table *table, p4_visitor *visitor, void *context);

// Moves the subtables that were hit most since the last call to the front, and fits the memos to the masks
// and the traffic. Call it some tens of times a second.
void p4_table_reorder(struct p4_table *table);

P4_INLINE struct p4_direct *p4_entry_direct(const struct p4_entry *entry, unsigned data_words) {
    return (struct p4_direct *)(uintptr_t)entry->words[data_words];
}

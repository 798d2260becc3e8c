// The runtime's own microflow cache for a partition of a ternary table: for each key seen, a copy of the entry that
// won.
//
// Its key is every bit that some mask has, so packets that agree on it have the same winner. Each write to the
// partition starts a new generation, and a copy is stamped with the last one at which it was known to win. An older
// copy is not thrown away. It still wins unless its own subtable has lost an entry since, or a subtable that could
// outrank it has gained one; only those are searched again. So entries that come and go cost nothing in the subtables
// that are still. Partitions share nothing, so one port's flows and writes never cost another a copy.
//
// Each core has copies of its own. This is the writer's side, whose functions do nothing with a NULL log.
// memo_lookup.h is a forwarding core's.
#pragma once

#include "unrolled_mask.h"

enum { SMALL_MEMO_BYTES = 512 << 10, LARGE_MEMO_BYTES = 16 << 20, MEMO_SOURCES = 4096 };

struct memo_key {
    u32 word_count; // 0 if there are too many
    struct mask_word words[MOST_MASK_WORDS];
};

// Whether the memo pays, judged anew after each window of lookups.
struct memo_account {
    u32 lookups, searches;
    u64 probes; // of those searches
    u32 losing_windows;
    u32 windows_to_rest;
};

// One core's.
struct memo_copies {
    u8 *slots; // each a `struct p4_entry` with the key, in whole cache lines; an empty one has no stamp
    u64 lookups, evictions;
    struct memo_account account;
} __attribute__((aligned(CORES_APART)));

// For another key or size there is a new, empty memo.
struct memo {
    u32 slot_bytes, slot_count;
    struct memo_key key;

    // The writer's.
    u64 lookups_seen __attribute__((aligned(CACHE_LINE))), evictions_seen;
    u32 bytes; // for each core
    void *mapping;

    struct memo_copies by_core[];
};

// When a subtable last changed. Several may share one of these, which only makes for more searching.
struct memo_source {
    const struct subtable *subtable; // NULL while it is free
    u64 last_insertion, last_removal;
};

struct memo_log {
    u64 generation;
    struct memo_source sources[MEMO_SOURCES] __attribute__((aligned(64)));
};

// `key_offset` is that of the table's entries, and `former` the memo that this replaces, or NULL.
// Both return NULL if there is no memory.
struct memo *memo_create(const struct memo_key *key, unsigned key_offset, u32 bytes, const struct memo *former);
struct memo_log *memo_log_create(void);
void memo_retire(struct memo *memo);
// Only when the table has no reader.
void memo_log_free(struct memo_log *log);

// For a new subtable, which takes it with its first insertion.
u32 memo_free_source(const struct memo_log *log);
// Call these after the change and before anything is retired. A modification is a removal.
void memo_note_insertion(struct memo_log *log, const struct subtable *subtable);
void memo_note_removal(struct memo_log *log, const struct subtable *subtable);
void memo_forget_source(struct memo_log *log, const struct subtable *subtable);

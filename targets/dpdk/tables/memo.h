// The runtime's own microflow cache for a ternary table: for each key seen, a copy of the entry that won.
//
// Its key is every bit that some mask has, so packets that agree on it have the same winner. Each write to the table
// starts a new generation, and a copy is stamped with the last one at which it was known to win. An older copy is not
// thrown away. It still wins unless its own subtable has lost an entry since, or a subtable that could outrank it has
// gained one; only those are searched again. So entries that come and go cost nothing in the subtables that are still.
//
// This is the writer's side, whose functions do nothing with a NULL memo. memo_lookup.h is the forwarding core's.
#pragma once

#include "unrolled_mask.h"

enum { MEMO_BYTES = 16 << 20, MEMO_SOURCES = 4096 };

struct memo_key {
    u64 since;      // the first generation with this key
    u32 word_count; // 0 if there are too many
    struct mask_word words[MOST_MASK_WORDS];
};

// When a subtable last changed. Several may share one of these, which only makes for more searching.
struct memo_source {
    const struct subtable *subtable; // NULL while it is free
    u64 last_insertion, last_removal;
};

// Whether the memo pays, judged anew after each window of lookups.
struct memo_account {
    u32 lookups, searches;
    u64 probes; // of those searches
    u32 losing_windows;
    u32 windows_to_rest;
};

struct memo {
    // The forwarding core's.
    u8 *slots; // each a `struct p4_entry` with the memo's key, in whole cache lines
    u32 slot_bytes, slot_count;
    u32 evictions;
    u32 last_hits; // the packets of the last burst that are among the hits
    u64 hits;
    struct memo_account account;

    // The writer's.
    u64 generation __attribute__((aligned(64)));
    u32 reorderings;
    struct memo_source sources[MEMO_SOURCES];
};

struct memo *memo_create(void);
// For a new subtable, which takes it with its first insertion.
u32 memo_free_source(const struct memo *memo);
// Call these after the change and before anything is retired. A modification is a removal.
void memo_note_insertion(struct memo *memo, const struct subtable *subtable);
void memo_note_removal(struct memo *memo, const struct subtable *subtable);
void memo_forget_source(struct memo *memo, const struct subtable *subtable);

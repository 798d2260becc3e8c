// A hash table of the entries that share one mask. One thread writes; others read without a lock.
//
// Only the words of the key that the mask touches are hashed, stored and compared. A bucket is one
// cache line: seven entry pointers, a tag byte for each, and a count of the entries that found it
// full and went on to the next. An entry never changes once it is published, apart from `shadowed`,
// and never moves within an array of buckets, so a reader sees each write whole or not at all.
#pragma once

#include "program.h"

#if defined(__SSE4_2__)
#include <nmmintrin.h>
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#endif

struct p4_entry {
    union {
        struct p4_entry *shadowed; // the same match at a lower priority; for the writer only
        u64 stamp;                 // in a memo's copy: the generation at which it was known to win
    };
    int32_t priority;
    u16 action;
    u16 is_miss : 1;
    u16 source : 15; // its subtable's
    u64 words[];     // action data, a pointer to its `struct p4_direct` if it has one, then the masked key
};

enum { BUCKET_SLOTS = 7 };

struct bucket {
    u64 tags;
    struct p4_entry *slots[BUCKET_SLOTS];
} __attribute__((aligned(64)));

struct bucket_array {
    u32 index_mask;
    struct bucket buckets[];
};

struct mask_word {
    u64 mask;
    u64 index;
};

struct subtable {
    struct bucket_array *array;
    u32 key_offset; // where the key starts in an entry's words
    u32 word_count;
    u32 count;            // distinct keys
    int32_t max_priority; // no entry is above it; for the writer only
    u32 source;           // its place in the memo's `sources`, if the table has a memo
    u64 *hits;            // in each core's line
    u64 hits_seen;        // by the last reordering
    struct mask_word words[];
};

P4_INLINE u64 *subtable_hits(const struct subtable *subtable, unsigned core) {
    return (u64 *)core_line(subtable->hits, core);
}

P4_INLINE u32 hash_word(u32 hash, u64 word) {
#if defined(__SSE4_2__)
    return (u32)_mm_crc32_u64(hash, word);
#elif defined(__ARM_FEATURE_CRC32)
    return __crc32cd(hash, word);
#else
    u128 product = (u128)(word ^ (hash * 0xff51afd7ed558ccdull) ^ 0x2545f4914f6cdd1dull) * 0x9e3779b97f4a7c15ull;
    u64 folded = (u64)product ^ (u64)(product >> 64);
    return (u32)(folded ^ folded >> 32);
#endif
}

P4_INLINE u32 hash_words(const p4_word *words, unsigned count) {
    u32 hash = 0;
    for (unsigned i = 0; i < count; i++)
        hash = hash_word(hash, words[i]);
    return hash;
}

P4_INLINE u32 hash_words_masked(const p4_word *words, const u64 *mask, unsigned count) {
    u32 hash = 0;
    for (unsigned i = 0; i < count; i++)
        hash = hash_word(hash, words[i] & mask[i]);
    return hash;
}

P4_INLINE u32 hash_masked(const struct mask_word *mask, unsigned words, const p4_word *key) {
    u32 hash = 0;
    for (unsigned i = 0; i < words; i++)
        hash = hash_word(hash, key[mask[i].index] & mask[i].mask);
    return hash;
}

P4_INLINE bool subtable_matches(const struct subtable *subtable, const struct p4_entry *entry, const p4_word *key,
                                unsigned words) {
    const u64 *stored = entry->words + subtable->key_offset;
    u64 difference = 0;
    for (unsigned i = 0; i < words; i++)
        difference |= (key[subtable->words[i].index] & subtable->words[i].mask) ^ stored[i];
    return difference == 0;
}

// Never zero, which marks a free slot.
P4_INLINE u8 hash_tag(u32 hash) {
    return (u8)(hash >> 24 | 0x80);
}

// A bit in each byte that may hold `tag`. The lowest is never wrong.
P4_INLINE u64 tag_candidates(u64 tags, u8 tag) {
    u64 difference = tags ^ tag * 0x0101010101010101ull;
    return (difference - 0x0101010101010101ull) & ~difference & 0x0080808080808080ull;
}

P4_INLINE unsigned candidate_slot(u64 candidates) {
    return __builtin_ctzll(candidates) / 8;
}

P4_INLINE u8 overflow_count(u64 tags) {
    return (u8)(tags >> 8 * BUCKET_SLOTS);
}

struct p4_entry *subtable_find(const struct subtable *subtable, const p4_word *key);

// The writer's side. Functions that allocate return NULL or false when they cannot.
struct subtable *subtable_create(const u64 *mask, unsigned key_words, unsigned key_offset);
void subtable_retire(struct subtable *subtable);
bool subtable_has_mask(const struct subtable *subtable, const u64 *mask, unsigned key_words);
bool subtable_add(struct subtable *subtable, struct p4_entry *entry);
// Puts `entry`, which has the same key, in the place of `old`; NULL removes `old`.
void subtable_replace(struct subtable *subtable, struct p4_entry *old, struct p4_entry *entry);

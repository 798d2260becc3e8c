#include "burst_search.h"

#include "table_lookup.h"
#include "unrolled_mask.h"

// What it costs to start on a subtable, in probes. It is most of the work for a small burst.
enum { PROBES_A_VISIT = 6 };

// Even a small entry often lies across two cache lines. It may be NULL.
P4_INLINE void prefetch_entry(const struct p4_entry *entry, unsigned words) {
    __builtin_prefetch(entry);
    __builtin_prefetch((const void *)((uintptr_t)entry + sizeof *entry + 8 * words - 1));
}

// The entry of a subtable that has exactly one, which is then cheaper to compare than to hash for.
P4_INLINE const struct p4_entry *only_entry(const struct bucket_array *array) {
    u64 used = array->index_mask ? 0 : P4_ACQUIRE(array->buckets[0].tags) & 0x0080808080808080ull;
    return __builtin_popcountll(used) == 1 ? P4_ACQUIRE(array->buckets[0].slots[candidate_slot(used)]) : NULL;
}

// Each loop runs over the whole burst, so that one packet's cache miss overlaps the others'.
// Returns the packets that match, with their entries in `entries`.
P4_INLINE u32 probe(const struct subtable *subtable, const p4_word *const keys[], u32 packets,
                    const struct p4_entry *entries[], unsigned words) {
    const struct bucket_array *array = P4_ACQUIRE(subtable->array);
    const u32 index_mask = array->index_mask, key_offset = subtable->key_offset;
    u32 hashes[P4_BURST], possible = 0, matched = 0;
    struct unrolled_mask mask;
    unroll_mask(&mask, subtable->words, words);

    const struct p4_entry *only = only_entry(array);
    if (only) {
        P4_FOR_EACH_BIT(i, packets) {
            matched |= (u32)same_key(&mask, keys[i], only->words + key_offset, words) << i;
            entries[i] = only;
        }
        return matched;
    }
    P4_FOR_EACH_BIT(i, packets) {
        u32 hash = hash_masked(mask.words, words, keys[i]);
        __builtin_prefetch(&array->buckets[hash & index_mask]);
        hashes[i] = hash;
    }
    P4_FOR_EACH_BIT(i, packets) {
        const struct bucket *bucket = &array->buckets[hashes[i] & index_mask];
        u64 tags = P4_ACQUIRE(bucket->tags), candidates = tag_candidates(tags, hash_tag(hashes[i]));
        // With no candidate this takes the last slot, which is cheaper than a branch that nothing predicts.
        entries[i] = P4_ACQUIRE(bucket->slots[candidate_slot(candidates | 1ull << (8 * BUCKET_SLOTS - 1))]);
        prefetch_entry(entries[i], key_offset + words);
        possible |= (u32)((candidates | overflow_count(tags)) != 0) << i;
    }
    P4_FOR_EACH_BIT(i, possible) {
        if (P4_LIKELY(entries[i] && same_key(&mask, keys[i], entries[i]->words + key_offset, words)) ||
            (entries[i] = subtable_find(subtable, keys[i])))
            matched |= 1u << i;
    }
    return matched;
}

static u32 probe_one_by_one(const struct subtable *subtable, const p4_word *const keys[], u32 packets,
                            const struct p4_entry *entries[]) {
    u32 matched = 0;
    P4_FOR_EACH_BIT(i, packets) {
        entries[i] = subtable_find(subtable, keys[i]);
        matched |= (u32)(entries[i] != NULL) << i;
    }
    return matched;
}

u32 burst_probe(const struct subtable *subtable, const p4_word *const keys[], u32 packets,
                const struct p4_entry *entries[]) {
    if (P4_UNLIKELY(subtable->word_count > MOST_MASK_WORDS))
        return probe_one_by_one(subtable, keys, packets, entries);
    return WITH_UNROLLED_WORDS(subtable->word_count, probe, subtable, keys, packets, entries);
}

u32 burst_search(const struct search_order *order, const p4_word *const keys[], u32 packets,
                 const struct p4_entry *found[], u64 *probes) {
    u32 pending = packets; // a later subtable could still matter to these
    u32 unmatched = packets, misses = 0;
    for (u32 step = 0; order && step < order->count && pending; step++) {
        struct subtable *subtable = order->steps[step].subtable;
        const struct p4_entry *entries[P4_BURST];
        u32 matched = burst_probe(subtable, keys, pending, entries), settled = 0;
        *probes += __builtin_popcount(pending);
        p4_probes += PROBES_A_VISIT;
        P4_ADD(*subtable_hits(subtable, this_core), __builtin_popcount(matched));
        int32_t to_beat = step + 1 < order->count ? order->steps[step + 1].max_priority : INT32_MIN;
        P4_FOR_EACH_BIT(i, pending & ~unmatched) {
            if (matched >> i & 1 && entries[i]->priority > found[i]->priority)
                continue;
            matched &= ~(1u << i);
            settled |= (u32)(found[i]->priority >= to_beat) << i;
        }
        misses &= ~matched;
        P4_FOR_EACH_BIT(i, matched) {
            found[i] = entries[i];
            settled |= (u32)(entries[i]->priority >= to_beat) << i;
            if (P4_UNLIKELY(entries[i]->is_miss))
                misses |= 1u << i;
        }
        pending &= ~settled;
        unmatched &= ~matched;
    }
    P4_FOR_EACH_BIT(i, unmatched) {
        found[i] = NULL;
    }
    return unmatched | misses;
}

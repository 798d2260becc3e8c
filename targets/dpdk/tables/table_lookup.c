#include "table_lookup.h"

// Following a hint costs about as much as this many subtables of a plain search.
enum { HINT_COST_IN_PROBES = 5, HINT_WINDOW = 1 << 16 };

const struct p4_entry *p4_table_lookup(const struct p4_table *table, const p4_word *key) {
    const struct search_order *order = P4_ACQUIRE(table->order);
    const struct p4_entry *best = NULL;
    for (u32 i = 0; i < order->count && (!best || best->priority < order->steps[i].max_priority); i++) {
        const struct p4_entry *entry = subtable_find(order->steps[i].subtable, key);
        if (entry && (!best || entry->priority > best->priority))
            best = entry;
    }
    return best;
}

struct burst {
    const p4_word *const *keys;
    const struct p4_entry **found;
    u32 pending; // packets for which a later subtable could still matter
    u32 matched;
    u64 depth;            // subtables that a plain search visits, summed over the packets
    u16 *hints[P4_BURST]; // where to note each packet's subtable
};

enum { MOST_BURST_WORDS = 32 };

// A subtable's mask, copied to where no store can change it, so that it stays in registers.
struct unrolled_mask {
    struct mask_word words[MOST_BURST_WORDS];
};

P4_INLINE u64 masked_word(const struct unrolled_mask *mask, const p4_word *key, unsigned i) {
    return key[mask->words[i].index] & mask->words[i].mask;
}

P4_INLINE bool same_key(const struct unrolled_mask *mask, const p4_word *key, const u64 *stored, unsigned words) {
    u64 difference = 0;
    for (unsigned i = 0; i < words; i++)
        difference |= masked_word(mask, key, i) ^ stored[i];
    return difference == 0;
}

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
    for (unsigned word = 0; word < words; word++)
        mask.words[word] = subtable->words[word];

    const struct p4_entry *only = only_entry(array);
    if (only) {
        P4_FOR_EACH_BIT(i, packets) {
            matched |= (u32)same_key(&mask, keys[i], only->words + key_offset, words) << i;
            entries[i] = only;
        }
        return matched;
    }
    P4_FOR_EACH_BIT(i, packets) {
        u32 hash = 0;
        for (unsigned word = 0; word < words; word++)
            hash = hash_word(hash, masked_word(&mask, keys[i], word));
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

static u32 probe_unrolled(const struct subtable *subtable, const p4_word *const keys[], u32 packets,
                          const struct p4_entry *entries[]) {
    switch (subtable->word_count) {
    case 1:
        return probe(subtable, keys, packets, entries, 1);
    case 2:
        return probe(subtable, keys, packets, entries, 2);
    case 3:
        return probe(subtable, keys, packets, entries, 3);
    case 4:
        return probe(subtable, keys, packets, entries, 4);
    case 5:
        return probe(subtable, keys, packets, entries, 5);
    case 6:
        return probe(subtable, keys, packets, entries, 6);
    case 7:
        return probe(subtable, keys, packets, entries, 7);
    case 8:
        return probe(subtable, keys, packets, entries, 8);
    default:
        if (subtable->word_count <= MOST_BURST_WORDS)
            return probe(subtable, keys, packets, entries, subtable->word_count);
        return probe_one_by_one(subtable, keys, packets, entries);
    }
}

static void search(struct burst *burst, const struct search_order *order, bool note_hints) {
    const struct p4_entry **found = burst->found;
    u32 pending = burst->pending, outrankable = 0; // these have a match, and are still pending
    for (u32 step = 0; step < order->count && pending; step++) {
        struct subtable *subtable = order->steps[step].subtable;
        const struct p4_entry *entries[P4_BURST];
        u32 matched = probe_unrolled(subtable, burst->keys, pending, entries);
        burst->depth += __builtin_popcount(pending);
        burst->matched |= matched;
        P4_ADD(subtable->hits, __builtin_popcount(matched));
        int32_t to_beat = step + 1 < order->count ? order->steps[step + 1].max_priority : INT32_MIN;
        u32 settled = 0;
        P4_FOR_EACH_BIT(i, outrankable) {
            if (matched >> i & 1 && entries[i]->priority > found[i]->priority)
                continue;
            matched &= ~(1u << i);
            settled |= (u32)(found[i]->priority >= to_beat) << i;
        }
        P4_FOR_EACH_BIT(i, matched) {
            found[i] = entries[i];
            settled |= (u32)(entries[i]->priority >= to_beat) << i;
            if (note_hints)
                *burst->hints[i] = step + 1;
        }
        pending &= ~settled;
        outrankable = (outrankable | matched) & pending;
    }
}

static void follow_hints(struct p4_table *table, struct burst *burst, const struct search_order *order) {
    u32 hinted = 0, hits = 0, hashes[P4_BURST], steps[P4_BURST];
    const struct bucket *buckets[P4_BURST];
    const struct p4_entry *entries[P4_BURST];
    P4_FOR_EACH_BIT(i, burst->pending) {
        burst->hints[i] =
            &table->hints.steps[hash_masked(order->hinted, order->hinted_count, burst->keys[i]) % HINT_COUNT];
        __builtin_prefetch(burst->hints[i]);
    }
    P4_FOR_EACH_BIT(i, burst->pending) {
        steps[i] = *burst->hints[i] - 1u;
        if (steps[i] >= order->count)
            continue;
        const struct subtable *subtable = order->steps[steps[i]].subtable;
        const struct bucket_array *array = P4_ACQUIRE(subtable->array);
        hashes[i] = hash_masked(subtable->words, subtable->word_count, burst->keys[i]);
        buckets[i] = &array->buckets[hashes[i] & array->index_mask];
        __builtin_prefetch(buckets[i]);
        hinted |= 1u << i;
    }
    P4_FOR_EACH_BIT(i, hinted) {
        u64 candidates = tag_candidates(P4_ACQUIRE(buckets[i]->tags), hash_tag(hashes[i]));
        entries[i] = candidates ? P4_ACQUIRE(buckets[i]->slots[candidate_slot(candidates)]) : NULL;
        const struct subtable *subtable = order->steps[steps[i]].subtable;
        prefetch_entry(entries[i], subtable->key_offset + subtable->word_count);
    }
    P4_FOR_EACH_BIT(i, hinted) {
        struct subtable *subtable = order->steps[steps[i]].subtable;
        const struct p4_entry *entry = entries[i];
        if (P4_UNLIKELY(!entry || !subtable_matches(subtable, entry, burst->keys[i], subtable->word_count)))
            entry = subtable_find(subtable, burst->keys[i]);
        // A hint shows that an entry matches. It wins only if nothing in the table outranks it.
        if (!entry || entry->is_miss || entry->priority < order->steps[0].max_priority)
            continue;
        burst->found[i] = entry;
        burst->depth += steps[i] + 1;
        P4_ADD(subtable->hits, 1);
        hits |= 1u << i;
    }
    burst->pending &= ~hits;
    burst->matched |= hits;
    table->hints.last_burst = hits;
    P4_ADD(table->hints.hits, __builtin_popcount(hits));
}

static void reconsider_hints(struct hints *hints, u32 lookups, u64 depth) {
    hints->window_lookups += lookups;
    hints->window_depth += depth;
    if (hints->window_lookups < HINT_WINDOW)
        return;
    hints->in_use = hints->window_depth > (u64)HINT_COST_IN_PROBES * hints->window_lookups;
    hints->window_lookups = hints->window_depth = 0;
}

u32 p4_table_lookup_burst(struct p4_table *table, const p4_word *const keys[P4_BURST], u32 packets,
                          const struct p4_entry *found[P4_BURST]) {
    const struct search_order *order = P4_ACQUIRE(table->order);
    struct burst burst;
    burst.keys = keys;
    burst.found = found;
    burst.pending = packets;
    burst.matched = burst.depth = 0;
    for (unsigned i = 0; i < P4_BURST; i++)
        found[i] = NULL;
    table->hints.last_burst = 0;
    if (table->hints.in_use)
        follow_hints(table, &burst, order);
    search(&burst, order, table->hints.in_use);
    if (table->hints.steps)
        reconsider_hints(&table->hints, __builtin_popcount(packets), burst.depth);
    u32 missed = packets & ~burst.matched;
    P4_FOR_EACH_BIT(i, burst.matched) {
        missed |= (u32)found[i]->is_miss << i;
    }
    return missed;
}

#include "subtable.h"

#include "rcu.h"

#include <stdlib.h>
#include <string.h>

enum { GROW_ABOVE_ENTRIES_A_BUCKET = 3, STUCK_OVERFLOW = 255 };
static const u64 ONE_OVERFLOW = 1ull << 8 * BUCKET_SLOTS;

struct p4_entry *subtable_find(const struct subtable *subtable, const p4_word *key) {
    const struct bucket_array *array = P4_ACQUIRE(subtable->array);
    u32 hash = hash_masked(subtable->words, subtable->word_count, key);
    for (u32 step = 0; step <= array->index_mask; step++) {
        const struct bucket *bucket = &array->buckets[(hash + step) & array->index_mask];
        u64 tags = P4_ACQUIRE(bucket->tags);
        for (u64 candidates = tag_candidates(tags, hash_tag(hash)); candidates; candidates &= candidates - 1) {
            struct p4_entry *entry = P4_ACQUIRE(bucket->slots[candidate_slot(candidates)]);
            if (entry && subtable_matches(subtable, entry, key, subtable->word_count))
                return entry;
        }
        if (!overflow_count(tags))
            break;
    }
    return NULL;
}

static struct bucket_array *allocate_buckets(u32 count) {
    size_t size = sizeof(struct bucket_array) + count * sizeof(struct bucket);
    struct bucket_array *array = aligned_alloc(sizeof(struct bucket), size);
    if (array) {
        memset(array, 0, size);
        array->index_mask = count - 1;
    }
    return array;
}

static u32 entry_hash(const struct subtable *subtable, const struct p4_entry *entry) {
    return hash_words(entry->words + subtable->key_offset, subtable->word_count);
}

static void place(struct bucket_array *array, struct p4_entry *entry, u32 hash) {
    for (u32 at = hash;; at++) {
        struct bucket *bucket = &array->buckets[at & array->index_mask];
        u64 free_slots = tag_candidates(bucket->tags, 0);
        if (free_slots) {
            unsigned slot = candidate_slot(free_slots);
            P4_PUBLISH(bucket->slots[slot], entry);
            P4_PUBLISH(bucket->tags, bucket->tags | (u64)hash_tag(hash) << 8 * slot);
            return;
        }
        if (overflow_count(bucket->tags) != STUCK_OVERFLOW)
            P4_PUBLISH(bucket->tags, bucket->tags + ONE_OVERFLOW);
    }
}

static bool resize(struct subtable *subtable, u32 bucket_count) {
    struct bucket_array *old = subtable->array, *array = allocate_buckets(bucket_count);
    if (!array)
        return false;
    for (u32 i = 0; i <= old->index_mask; i++)
        for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) {
            struct p4_entry *entry = old->buckets[i].slots[slot];
            if (entry)
                place(array, entry, entry_hash(subtable, entry));
        }
    P4_PUBLISH(subtable->array, array);
    rcu_retire(old);
    return true;
}

struct subtable *subtable_create(const u64 *mask, unsigned key_words, unsigned key_offset) {
    struct subtable *subtable = calloc(1, sizeof *subtable + key_words * sizeof(struct mask_word));
    if (!subtable)
        return NULL;
    if (!(subtable->array = allocate_buckets(1)) || !(subtable->hits = core_lines_create())) {
        free(subtable->array);
        free(subtable);
        return NULL;
    }
    subtable->key_offset = key_offset;
    // With no mask, every word counts, even one that holds only padding.
    for (unsigned i = 0; i < key_words; i++)
        if (!mask || mask[i])
            subtable->words[subtable->word_count++] = (struct mask_word){mask ? mask[i] : UINT64_MAX, i};
    return subtable;
}

void subtable_retire(struct subtable *subtable) {
    rcu_retire(subtable->array);
    rcu_retire_with(subtable->hits, core_lines_free);
    rcu_retire(subtable);
}

bool subtable_has_mask(const struct subtable *subtable, const u64 *mask, unsigned key_words) {
    for (unsigned i = 0, used = 0; i < key_words; i++) {
        bool present = used < subtable->word_count && subtable->words[used].index == i;
        if (mask[i] != (present ? subtable->words[used++].mask : 0))
            return false;
    }
    return true;
}

bool subtable_add(struct subtable *subtable, struct p4_entry *entry) {
    u32 buckets = subtable->array->index_mask + 1;
    if (subtable->count >= GROW_ABOVE_ENTRIES_A_BUCKET * buckets && !resize(subtable, 2 * buckets))
        return false;
    place(subtable->array, entry, entry_hash(subtable, entry));
    subtable->count++;
    return true;
}

void subtable_replace(struct subtable *subtable, struct p4_entry *old, struct p4_entry *entry) {
    struct bucket_array *array = subtable->array;
    for (u32 at = entry_hash(subtable, old);; at++) {
        struct bucket *bucket = &array->buckets[at & array->index_mask];
        for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) {
            if (bucket->slots[slot] != old)
                continue;
            P4_PUBLISH(bucket->slots[slot], entry);
            if (entry)
                return;
            P4_PUBLISH(bucket->tags, bucket->tags & ~(0xffull << 8 * slot));
            u32 half = (array->index_mask + 1) / 2;
            if (--subtable->count < half)
                resize(subtable, half); // if this fails, the larger array serves on
            return;
        }
        if (!entry && overflow_count(bucket->tags) != STUCK_OVERFLOW)
            P4_PUBLISH(bucket->tags, bucket->tags - ONE_OVERFLOW);
    }
}

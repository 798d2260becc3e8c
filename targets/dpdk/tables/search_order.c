#include "search_order.h"

#include "rcu.h"

#include <stdlib.h>
#include <string.h>

// A new order must save at least this share of the probes.
static const double WORTHWHILE_SAVING = 0.05;
// A new key empties the memo. So it keeps the bits of masks that have gone for this long, in case they come back.
enum { REORDERINGS_TO_NARROW = 100 };
// A memo becomes large after so many evictions between two reorderings, and small again after so few lookups between
// two narrowings.
enum { EVICTIONS_TO_GROW = 64, LOOKUPS_TO_STAY_LARGE = 1 << 16, MOST_LARGE_MEMOS = 8 };

// With room for one more step. `old` may be NULL.
static struct search_order *copy_without(const struct search_order *old, const struct subtable *unwanted) {
    u32 count = old ? old->count : 0;
    struct search_order *order = malloc(sizeof *order + (count + 1) * sizeof order->steps[0]);
    if (!order)
        return NULL;
    *order = (struct search_order){.memo = old ? old->memo : NULL};
    for (u32 i = 0; i < count; i++)
        if (old->steps[i].subtable != unwanted)
            order->steps[order->count++] = old->steps[i];
    return order;
}

static void publish(struct partition *partition, struct search_order *order) {
    struct search_order *old = partition->order;
    P4_PUBLISH(partition->order, order);
    if (old && old->memo != order->memo)
        memo_retire(old->memo);
    if (old)
        rcu_retire(old);
}

static void add_bits(u64 *united, const struct mask_word *words, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        united[words[i].index] |= words[i].mask;
}

// The bits that any mask has, and those of `kept`.
static struct memo_key united_masks(const struct p4_table *table, const struct search_order *order,
                                    const struct memo *kept) {
    u64 united[table->info->key_words + 1];
    memset(united, 0, sizeof united);
    if (kept)
        add_bits(united, kept->key.words, kept->key.word_count);
    for (u32 i = 0; i < order->count; i++)
        add_bits(united, order->steps[i].subtable->words, order->steps[i].subtable->word_count);
    struct memo_key key = {0};
    for (unsigned i = 0; i < table->info->key_words; i++) {
        if (united[i] && key.word_count == MOST_MASK_WORDS)
            return (struct memo_key){0};
        if (united[i])
            key.words[key.word_count++] = (struct mask_word){united[i], i};
    }
    return key;
}

// `present` if it has this key and size. Without a key, or without memory, a partition does with no memo.
static struct memo *memo_for(const struct p4_table *table, struct memo *present, const struct memo_key *key,
                             u32 bytes) {
    if (present && present->bytes == bytes && !memcmp(key->words, present->key.words, sizeof key->words))
        return present;
    return key->word_count ? memo_create(key, p4_table_key_offset(table), bytes, present) : NULL;
}

bool search_order_place(const struct p4_table *table, struct partition *partition, struct subtable *subtable) {
    struct search_order *order = copy_without(partition->order, subtable);
    if (!order)
        return false;
    u32 at = order->count++;
    for (; at && order->steps[at - 1].max_priority < subtable->max_priority; at--)
        order->steps[at] = order->steps[at - 1];
    order->steps[at] = (struct search_step){subtable, subtable->max_priority, subtable->source};
    if (partition->log) {
        struct memo_key key = united_masks(table, order, order->memo);
        if (!order->memo || memcmp(key.words, order->memo->key.words, sizeof key.words))
            order->memo = memo_for(table, NULL, &key, SMALL_MEMO_BYTES);
    }
    publish(partition, order);
    return true;
}

bool search_order_remove(struct partition *partition, const struct subtable *subtable) {
    struct search_order *order = copy_without(partition->order, subtable);
    if (order)
        publish(partition, order);
    return order;
}

struct ranked_step {
    struct search_step step;
    u64 hits;
};

static int by_priority_then_hits(const void *left, const void *right) {
    const struct ranked_step *a = left, *b = right;
    if (a->step.max_priority != b->step.max_priority)
        return a->step.max_priority > b->step.max_priority ? -1 : 1;
    return (a->hits < b->hits) - (a->hits > b->hits);
}

static double probes(const struct ranked_step *ranked, u32 count) {
    double total = 0;
    for (u32 i = 0; i < count; i++)
        total += (double)ranked[i].hits * (i + 1);
    return total;
}

static void sort_by_hits(struct partition *partition) {
    u32 count = partition->order->count;
    struct ranked_step *ranked = count > 1 ? malloc(count * sizeof *ranked) : NULL;
    if (!ranked)
        return;
    for (u32 i = 0; i < count; i++) {
        struct subtable *subtable = partition->order->steps[i].subtable;
        u64 hits = 0;
        FOR_EACH_CORE(core) {
            hits += P4_PEEK(*subtable_hits(subtable, core));
        }
        ranked[i] = (struct ranked_step){partition->order->steps[i], hits - subtable->hits_seen};
        subtable->hits_seen = hits;
    }
    double before = probes(ranked, count);
    if (before)
        qsort(ranked, count, sizeof *ranked, by_priority_then_hits);
    struct search_order *order;
    if (probes(ranked, count) < before * (1 - WORTHWHILE_SAVING) && (order = copy_without(partition->order, NULL))) {
        for (u32 i = 0; i < count; i++)
            order->steps[i] = ranked[i].step;
        publish(partition, order);
    }
    free(ranked);
}

// How much a count has risen since the last look.
static u64 rise(u64 count, u64 *seen) {
    u64 before = *seen;
    return (*seen = count) - before;
}

static bool has_large_memo(const struct partition *partition) {
    return partition->order && partition->order->memo && partition->order->memo->bytes == LARGE_MEMO_BYTES;
}

static void fit_memo(const struct p4_table *table, struct partition *partition, bool narrows, bool may_grow) {
    struct memo *present = partition->order->memo;
    u64 lookups = 0, evictions = 0;
    for (unsigned core = 0; present && core < core_count; core++) {
        lookups += P4_PEEK(present->by_core[core].lookups);
        evictions += P4_PEEK(present->by_core[core].evictions);
    }
    bool grows = present && rise(evictions, &present->evictions_seen) >= EVICTIONS_TO_GROW && may_grow;
    if (!narrows && !grows)
        return;
    bool stays_large = present && narrows && rise(lookups, &present->lookups_seen) >= LOOKUPS_TO_STAY_LARGE &&
                       has_large_memo(partition);
    struct memo_key key = narrows ? united_masks(table, partition->order, NULL) : present->key;
    struct search_order *order = copy_without(partition->order, NULL);
    if (!order)
        return;
    order->memo = memo_for(table, present, &key, grows || stays_large ? LARGE_MEMO_BYTES : SMALL_MEMO_BYTES);
    if (order->memo == present) {
        free(order);
        return;
    }
    if (order->memo) // it is new, and is not to be judged idle before it has had its time
        order->memo->lookups_seen = -(u64)LOOKUPS_TO_STAY_LARGE;
    publish(partition, order);
}

void p4_table_reorder(struct p4_table *table) {
    bool narrows = ++table->reorderings % REORDERINGS_TO_NARROW == 0;
    unsigned large = 0;
    P4_FOR_EACH_PARTITION(partition, table) {
        large += has_large_memo(partition);
    }
    P4_FOR_EACH_PARTITION(partition, table) {
        bool was_large = has_large_memo(partition);
        if (partition->log)
            fit_memo(table, partition, narrows, !was_large && large < MOST_LARGE_MEMOS);
        large += has_large_memo(partition) - was_large;
        sort_by_hits(partition);
    }
}

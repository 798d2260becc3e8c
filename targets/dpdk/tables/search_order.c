#include "search_order.h"

#include "rcu.h"

#include <stdlib.h>
#include <string.h>

// A new order must save at least this share of the probes.
static const double WORTHWHILE_SAVING = 0.05;
// A new key empties the memo. So it keeps the bits of masks that have gone for this long, in case they come back.
enum { REORDERINGS_TO_NARROW = 100 };

static struct search_order *copy_without(const struct search_order *old, const struct subtable *unwanted) {
    struct search_order *order = malloc(sizeof *order + (old->count + 1) * sizeof order->steps[0]);
    if (!order)
        return NULL;
    order->count = 0;
    order->memo_key = old->memo_key;
    for (u32 i = 0; i < old->count; i++)
        if (old->steps[i].subtable != unwanted)
            order->steps[order->count++] = old->steps[i];
    return order;
}

static void add_bits(u64 *united, const struct mask_word *words, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        united[words[i].index] |= words[i].mask;
}

// The bits that any mask has, and those of `kept`. If that is not the present key, it has no `since`.
static struct memo_key united_masks(const struct p4_table *table, const struct search_order *order,
                                    const struct memo_key *kept) {
    u64 united[table->info->key_words + 1];
    memset(united, 0, sizeof united);
    add_bits(united, kept->words, kept->word_count);
    for (u32 i = 0; i < order->count; i++)
        add_bits(united, order->steps[i].subtable->words, order->steps[i].subtable->word_count);
    struct memo_key key = {0};
    for (unsigned i = 0; i < table->info->key_words; i++) {
        if (united[i] && key.word_count == MOST_MASK_WORDS)
            return (struct memo_key){0};
        if (united[i])
            key.words[key.word_count++] = (struct mask_word){united[i], i};
    }
    const struct memo_key *present = &table->order->memo_key;
    return memcmp(key.words, present->words, sizeof key.words) ? key : *present;
}

void search_order_publish(struct p4_table *table, struct search_order *order) {
    bool afresh = table->memo && !order->memo_key.since;
    if (afresh)
        order->memo_key.since = table->memo->generation + 1;
    P4_PUBLISH(table->order, order);
    if (afresh)
        P4_PUBLISH(table->memo->generation, order->memo_key.since);
}

static void publish(struct p4_table *table, struct search_order *order) {
    struct search_order *old = table->order;
    search_order_publish(table, order);
    rcu_retire(old);
}

bool search_order_place(struct p4_table *table, struct subtable *subtable) {
    struct search_order *order = copy_without(table->order, subtable);
    if (!order)
        return false;
    u32 at = order->count++;
    for (; at && order->steps[at - 1].max_priority < subtable->max_priority; at--)
        order->steps[at] = order->steps[at - 1];
    order->steps[at] = (struct search_step){subtable, subtable->max_priority, subtable->source};
    if (table->memo)
        order->memo_key = united_masks(table, order, &order->memo_key);
    publish(table, order);
    return true;
}

bool search_order_remove(struct p4_table *table, const struct subtable *subtable) {
    struct search_order *order = copy_without(table->order, subtable);
    if (order)
        publish(table, order);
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

static void narrow_memo_key(struct p4_table *table) {
    struct memo_key key = united_masks(table, table->order, &(struct memo_key){0});
    struct search_order *order = key.since ? NULL : copy_without(table->order, NULL);
    if (order) {
        order->memo_key = key;
        publish(table, order);
    }
}

void p4_table_reorder(struct p4_table *table) {
    if (table->memo && ++table->memo->reorderings % REORDERINGS_TO_NARROW == 0)
        narrow_memo_key(table);
    u32 count = table->order->count;
    struct ranked_step *ranked = count > 1 ? malloc(count * sizeof *ranked) : NULL;
    if (!ranked)
        return;
    for (u32 i = 0; i < count; i++) {
        struct subtable *subtable = table->order->steps[i].subtable;
        u64 hits = P4_PEEK(subtable->hits);
        ranked[i] = (struct ranked_step){table->order->steps[i], hits - subtable->hits_seen};
        subtable->hits_seen = hits;
    }
    double before = probes(ranked, count);
    qsort(ranked, count, sizeof *ranked, by_priority_then_hits);
    struct search_order *order;
    if (probes(ranked, count) < before * (1 - WORTHWHILE_SAVING) && (order = copy_without(table->order, NULL))) {
        for (u32 i = 0; i < count; i++)
            order->steps[i] = ranked[i].step;
        publish(table, order);
    }
    free(ranked);
}

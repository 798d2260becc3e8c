#include "search_order.h"

#include "rcu.h"

#include <stdlib.h>
#include <string.h>

// A new order spoils the hints, so it must save at least this share of the probes.
static const double WORTHWHILE_SAVING = 0.05;

static struct search_order *copy_without(const struct search_order *old, const struct subtable *unwanted) {
    struct search_order *order = malloc(sizeof *order + (old->count + 1) * sizeof order->steps[0]);
    if (!order)
        return NULL;
    order->count = order->hinted_count = 0;
    for (u32 i = 0; i < old->count; i++)
        if (old->steps[i].subtable != unwanted)
            order->steps[order->count++] = old->steps[i];
    return order;
}

static void unite_masks(struct search_order *order, unsigned key_words) {
    u64 united[key_words + 1];
    memset(united, 0, sizeof united);
    for (u32 step = 0; step < order->count; step++) {
        const struct subtable *subtable = order->steps[step].subtable;
        for (u32 i = 0; i < subtable->word_count; i++)
            united[subtable->words[i].index] |= subtable->words[i].mask;
    }
    for (unsigned i = 0; i < key_words && order->hinted_count < MOST_HINTED_WORDS; i++)
        if (united[i])
            order->hinted[order->hinted_count++] = (struct mask_word){united[i], i};
}

static void publish(struct p4_table *table, struct search_order *order) {
    if (table->info->memoized)
        unite_masks(order, table->info->key_words);
    struct search_order *old = table->order;
    P4_PUBLISH(table->order, order);
    rcu_retire(old);
}

bool search_order_place(struct p4_table *table, struct subtable *subtable) {
    struct search_order *order = copy_without(table->order, subtable);
    if (!order)
        return false;
    u32 at = order->count++;
    for (; at && order->steps[at - 1].max_priority < subtable->max_priority; at--)
        order->steps[at] = order->steps[at - 1];
    order->steps[at] = (struct search_step){subtable, subtable->max_priority};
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

void p4_table_reorder(struct p4_table *table) {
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

#include "table_lookup.h"

#include "burst_search.h"
#include "memo_lookup.h"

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

const struct p4_entry *p4_table_lookup_word(const struct p4_table *table, u64 key) {
    return subtable_find(P4_ACQUIRE(table->exact), (const p4_word[]){key});
}

u32 p4_table_lookup_burst(struct p4_table *table, const p4_word *const keys[P4_BURST], u32 packets,
                          const struct p4_entry *found[P4_BURST]) {
    if (table->memo)
        return memo_lookup(table, keys, packets, found);
    u64 probes = 0;
    u32 missed = burst_search(P4_ACQUIRE(table->order), keys, packets, found, &probes);
    P4_ADD(table->probes, probes);
    return missed;
}

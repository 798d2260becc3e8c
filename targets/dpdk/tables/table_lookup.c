#include "table_lookup.h"

#include "burst_search.h"
#include "memo_lookup.h"

P4_PER_THREAD u64 p4_probes;

static const struct p4_entry *improve(const struct p4_entry *best, const struct partition *partition,
                                      const p4_word *key) {
    const struct search_order *order = P4_ACQUIRE(partition->order);
    for (u32 i = 0; order && i < order->count && (!best || best->priority < order->steps[i].max_priority); i++) {
        const struct p4_entry *entry = subtable_find(order->steps[i].subtable, key);
        if (entry && (!best || entry->priority > best->priority))
            best = entry;
    }
    return best;
}

const struct p4_entry *p4_table_lookup(const struct p4_table *table, const p4_word *key) {
    const struct p4_entry *best = NULL;
    if (table->info->port_mask)
        best = improve(best, &table->partitions[p4_table_port(table, key)], key);
    return improve(best, &table->partitions[ANY_PORT], key);
}

const struct p4_entry *p4_table_lookup_word(const struct p4_table *table, u64 key) {
    return subtable_find(P4_ACQUIRE(table->exact), (const p4_word[]){key});
}

P4_INLINE u32 look_up(struct p4_table *table, u32 port, const p4_word *const keys[], u32 packets,
                      const struct p4_entry *found[]) {
    const struct partition *partition = &table->partitions[port];
    if (P4_ACQUIRE(partition->log))
        return memo_lookup(table, partition, keys, packets, found);
    u64 probes = 0;
    u32 missed = burst_search(P4_ACQUIRE(partition->order), keys, packets, found, &probes);
    p4_table_count_probes(table, probes);
    return missed;
}

// Those of `packets` that have the first one's port. A burst mostly comes from one port.
P4_INLINE u32 with_first_port(const struct p4_table *table, const p4_word *const keys[], u32 packets) {
    const unsigned word = table->info->port_word;
    const u64 mask = table->info->port_mask, first = keys[__builtin_ctz(packets)][word];
    u64 differences = 0;
    P4_FOR_EACH_BIT(i, packets) {
        differences |= keys[i][word] ^ first;
    }
    u32 same = packets;
    P4_FOR_EACH_BIT(i, differences & mask ? packets : 0) {
        same &= ~((u32)((keys[i][word] ^ first) & mask ? 1 : 0) << i);
    }
    return same;
}

// Lets the entries that are for any port compete with those found. Returns the packets that have missed after all.
static __attribute__((noinline)) u32 add_any_port(struct p4_table *table, const p4_word *const keys[], u32 packets,
                                                  const struct p4_entry *found[]) {
    const struct p4_entry *rivals[P4_BURST];
    struct table_work *work = own_work(table);
    u32 recalled = work->recalled, beaten = 0, missed = 0;
    work->recalled = 0;
    look_up(table, ANY_PORT, keys, packets, rivals);
    P4_FOR_EACH_BIT(i, packets) {
        if (rivals[i] && (!found[i] || rivals[i]->priority > found[i]->priority)) {
            found[i] = rivals[i];
            beaten |= 1u << i;
        }
        missed |= (u32)(!found[i] || found[i]->is_miss) << i;
    }
    work->recalled = (work->recalled & beaten) | (recalled & ~beaten);
    return missed;
}

P4_INLINE u32 look_up_by_port(struct p4_table *table, const p4_word *const keys[], u32 packets,
                              const struct p4_entry *found[]) {
    u32 missed = 0;
    const struct partition *first = &table->partitions[p4_table_port(table, keys[__builtin_ctz(packets)])];
    bool is_one_run = P4_ACQUIRE(first->log) && memo_recall_run(table, first, keys, packets, found);
    for (u32 rest = is_one_run ? 0 : packets, same; rest; rest &= ~same) {
        same = with_first_port(table, keys, rest);
        missed |= look_up(table, p4_table_port(table, keys[__builtin_ctz(rest)]), keys, same, found);
    }
    const struct search_order *any = P4_ACQUIRE(table->partitions[ANY_PORT].order);
    return any && any->count ? add_any_port(table, keys, packets, found) : missed;
}

u32 p4_table_lookup_burst(struct p4_table *table, const p4_word *const keys[P4_BURST], u32 packets,
                          const struct p4_entry *found[P4_BURST]) {
    struct table_work *work = own_work(table);
    work->recalled = 0;
    u32 missed = table->info->port_mask ? look_up_by_port(table, keys, packets, found)
                                        : look_up(table, ANY_PORT, keys, packets, found);
    P4_ADD(work->memo_hits, __builtin_popcount(work->recalled));
    return missed;
}

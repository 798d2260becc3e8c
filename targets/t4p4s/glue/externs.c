#include "externs.h"

#include "buffer.h"
#include "fatal.h"
#include "lowered_objects.h"
#include "miss_queue.h"
#include "table_lookup.h"

static struct p4_table *tables[RTE_DIM(lowered_tables)];

static struct p4_table *table_named(const char *name) {
    for (unsigned i = 0; i < p4_compiled.table_count; i++)
        if (strcmp(p4_compiled.tables[i].name, name) == 0)
            return &p4_tables[i];
    fatal("the switch has no '%s'; build it again, from the files of one `p4vs export`", name);
}

void externs_init(void) {
    for (unsigned i = 0; lowered_tables[i].name; i++)
        tables[i] = table_named(lowered_tables[i].name);
}

void externs_clear_metadata(struct lowered_metadata *meta, unsigned field_list) {
    const u8 *kept = (const u8 *)&lowered_field_lists[RTE_MIN(field_list, RTE_DIM(lowered_field_lists) - 1)];
    for (size_t i = 0; i < sizeof *meta; i++)
        ((u8 *)meta)[i] &= kept[i];
}

static const struct p4_entry *find(struct p4_table *table, const p4_word *key) {
    const struct p4_table_info *info = table->info;
    if (info->kind == P4_MATCH_EXACT)
        return subtable_find(P4_ACQUIRE(table->exact), key);
    // Only a burst's lookup follows hints, and counts the hits by which subtables are ordered.
    static const p4_word *keys[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    keys[0] = key;
    p4_table_lookup_burst(table, keys, 1, found);
    return found[0];
}

void runtime_table_apply(struct packet *packet, struct lowered_metadata *meta) {
    const struct lowered_table *lowered = &lowered_tables[meta->object];
    struct p4_table *table = tables[meta->object];
    const struct p4_table_info *info = table->info;
    const struct p4_entry *entry = NULL;
    static p4_word key[LOWERED_KEY_WORDS];
    meta->held_at = 0;
    if (lowered->hold_mask || !p4_table_is_empty(table)) {
        lowered->pack_key(meta, key);
        entry = find(table, key);
    }
    // A packet that hits must wait too if an earlier one of its flow is with the controller.
    bool missed = !entry || entry->is_miss;
    if (lowered->hold_mask && (missed || miss_queue_may_hold(buffer_in_port(packet->frame)))) {
        u32 flow = hash_words_masked(key, lowered->hold_mask, info->key_words);
        if (miss_queue_take(flow, packet, missed)) {
            meta->held_at = 1 + meta->object;
            p4_table_uncount(table, 1);
            return;
        }
    }
    meta->table_hit = entry != NULL;
    struct p4_direct *direct = entry && info->has_direct ? p4_entry_direct(entry, info->data_words) : NULL;
    if (info->has_direct)
        p4_count_direct(direct ? direct->counter : table->misses, meta->std_packet_length);
    if (direct && (lowered->meters_packets || lowered->meters_bytes))
        meta->table_colour =
            p4_meter_execute(&direct->meter, lowered->meters_bytes ? meta->std_packet_length : 1, clock_now());
    if (!entry)
        entry = p4_table_default(table);
    meta->table_action = entry->action;
    for (unsigned i = 0; i < info->data_words; i++)
        memcpy((u8 *)meta + offsetof(struct lowered_metadata, data) + 8 * i, &entry->words[i], 8);
}

void runtime_call(struct packet *packet, struct lowered_metadata *meta) {
    lowered_calls[meta->object](packet, meta);
}

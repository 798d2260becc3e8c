#include "externs.h"

#include "fatal.h"
#include "lowered_objects.h"
#include "miss_queue.h"
#include "outputs.h"
#include "table_lookup.h"

struct in_flight in_flight;

static struct p4_table *tables[RTE_DIM(lowered_tables)];
static const struct p4_counter_info *counters[RTE_DIM(lowered_counters)];
static const struct p4_register_info *registers[RTE_DIM(lowered_registers)];

// Each kind of description starts with its name.
static unsigned position_of(const char *name, const void *described, unsigned count, size_t size) {
    for (unsigned i = 0; i < count; i++)
        if (strcmp(*(const char *const *)((const u8 *)described + i * size), name) == 0)
            return i;
    fatal("the switch has no '%s'; build it again, from the files of one `p4vs export`", name);
}

#define POSITION_OF(name, kind)                                                                                        \
    position_of(name, p4_compiled.kind##s, p4_compiled.kind##_count, sizeof *p4_compiled.kind##s)

void externs_init(void) {
    for (unsigned i = 0; lowered_tables[i].name; i++)
        tables[i] = &p4_tables[POSITION_OF(lowered_tables[i].name, table)];
    for (unsigned i = 0; lowered_counters[i]; i++)
        counters[i] = &p4_compiled.counters[POSITION_OF(lowered_counters[i], counter)];
    for (unsigned i = 0; lowered_registers[i]; i++)
        registers[i] = &p4_compiled.registers[POSITION_OF(lowered_registers[i], register)];
}

static const struct p4_entry *find(struct p4_table *table, const p4_word *key) {
    const struct p4_table_info *info = table->info;
    if (info->kind == P4_MATCH_EXACT)
        return subtable_find(P4_ACQUIRE(table->exact), key);
    // Only a burst's lookup follows hints, and counts the hits by which subtables are ordered.
    static const p4_word *keys[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    keys[0] = key;
    return p4_table_lookup_burst(table, keys, 1, found) ? NULL : found[0];
}

void runtime_table_apply(struct lowered_metadata *meta) {
    const struct lowered_table *lowered = &lowered_tables[meta->object];
    struct p4_table *table = tables[meta->object];
    const struct p4_table_info *info = table->info;
    const struct p4_entry *entry = NULL;
    static p4_word key[LOWERED_KEY_WORDS];
    if (lowered->hold_mask || !p4_table_is_empty(table)) {
        lowered->pack_key(meta, key);
        entry = find(table, key);
    }
    // A packet that hits must wait too if an earlier one of its flow is with the controller.
    if (lowered->hold_mask && (!entry || !miss_queue_is_empty())) {
        u32 flow = hold_hash(key, lowered->hold_mask, info->key_words);
        meta->held = miss_queue_take(flow, in_flight.frame, !entry, &in_flight.ticket);
        if (meta->held) {
            p4_table_uncount(table, 1);
            return;
        }
    }
    meta->table_hit = entry != NULL;
    if (info->has_counter)
        p4_count(entry ? p4_entry_counter(entry, info->data_words) : &table->misses, meta->std_packet_length);
    if (!entry)
        entry = p4_table_default(table);
    meta->table_action = entry->action;
    for (unsigned i = 0; i < info->data_words; i++)
        memcpy((u8 *)meta + offsetof(struct lowered_metadata, data) + 8 * i, &entry->words[i], 8);
}

void runtime_counter_count(const struct lowered_metadata *meta) {
    const struct p4_counter_info *counter = counters[meta->object];
    if (meta->index < counter->size)
        p4_count(&counter->cells[meta->index], meta->std_packet_length);
}

void runtime_register_read(struct lowered_metadata *meta) {
    const struct p4_register_info *array = registers[meta->object];
    if (meta->index >= array->size)
        return;
    memset(meta->cell, 0, sizeof meta->cell);
    memcpy(meta->cell, (u8 *)array->cells + (size_t)meta->index * array->cell_bytes, array->cell_bytes);
}

void runtime_register_write(const struct lowered_metadata *meta) {
    const struct p4_register_info *array = registers[meta->object];
    if (meta->index < array->size)
        memcpy((u8 *)array->cells + (size_t)meta->index * array->cell_bytes, meta->cell, array->cell_bytes);
}

#include "table.h"

#include "rcu.h"
#include "search_order.h"

#include <stdlib.h>
#include <string.h>

// An entry with room for `key_words` of key, and neither key nor direct resources yet.
static struct p4_entry *new_entry(const struct p4_table *table, struct p4_call call, unsigned key_words) {
    struct p4_entry *entry = calloc(1, sizeof *entry + (p4_table_key_offset(table) + key_words) * sizeof(u64));
    if (entry) {
        entry->action = call.action;
        entry->is_miss = call.action < table->info->action_count && table->info->actions[call.action].is_miss;
        for (unsigned i = 0; i < table->info->data_words; i++)
            entry->words[i] = call.data[i];
    }
    return entry;
}

// Puts `entry` in the place of `old`, if that has the shortcut. Either may be NULL.
static void replace_shortcut(struct p4_table *table, const struct p4_entry *old, struct p4_entry *entry) {
    if (table->info->kind != P4_MATCH_EXACT || table->info->key_words != 1)
        return;
    struct p4_entry **shortcut = &table->shortcuts[shortcut_of((old ? old : entry)->words[p4_table_key_offset(table)])];
    if (*shortcut == old)
        P4_PUBLISH(*shortcut, entry);
}

static void retire_entry(struct p4_table *table, struct p4_entry *entry) {
    replace_shortcut(table, entry, NULL);
    struct p4_direct *direct = table->info->has_direct ? p4_entry_direct(entry, table->info->data_words) : NULL;
    if (direct && direct->meter)
        rcu_retire(direct->meter);
    if (direct)
        rcu_retire(direct);
    rcu_retire(entry);
}

static struct partition *partition_for(const struct p4_table *table, struct p4_match match) {
    const struct p4_table_info *info = table->info;
    bool names_port = info->port_mask && !(info->port_mask & ~match.mask[info->port_word]);
    return (struct partition *)&table->partitions[names_port ? p4_table_port(table, match.value) : ANY_PORT];
}

static struct subtable *subtable_for(const struct p4_table *table, const struct search_order *order, const u64 *mask) {
    if (table->exact)
        return table->exact;
    for (u32 i = 0; order && i < order->count; i++)
        if (subtable_has_mask(order->steps[i].subtable, mask, table->info->key_words))
            return order->steps[i].subtable;
    return NULL;
}

static void drop_if_empty(struct p4_table *table, struct partition *partition, struct subtable *subtable) {
    if (subtable->count || subtable == table->exact || !search_order_remove(partition, subtable))
        return;
    memo_forget_source(partition->log, subtable);
    subtable_retire(subtable);
}

// Where a match is, or would go, among the entries with its value and mask.
struct position {
    struct partition *partition;
    struct subtable *subtable;
    struct p4_entry *above; // the last entry with a higher priority
    struct p4_entry *entry; // the one after `above`
    bool found;
};

static struct position locate(const struct p4_table *table, struct p4_match match) {
    struct position at = {.partition = partition_for(table, match)};
    at.subtable = subtable_for(table, at.partition->order, match.mask);
    at.entry = at.subtable ? subtable_find(at.subtable, match.value) : NULL;
    for (; at.entry && at.entry->priority > match.priority; at.entry = at.entry->shadowed)
        at.above = at.entry;
    at.found = at.entry && at.entry->priority == match.priority;
    return at;
}

static void relink(struct position at, struct p4_entry *entry) {
    if (at.above)
        at.above->shadowed = entry;
    else
        subtable_replace(at.subtable, at.entry, entry);
}

// Readers must know to search the subtable for this priority before they can find the entry in it.
static bool list_subtable(struct p4_table *table, struct position *at, struct p4_match match) {
    bool is_new = !at->subtable;
    if (table->info->memoized && !at->partition->log) {
        P4_PUBLISH(at->partition->log, memo_log_create());
        if (!at->partition->log)
            return false;
    }
    if (is_new && !(at->subtable = subtable_create(match.mask, table->info->key_words, p4_table_key_offset(table))))
        return false;
    if (is_new)
        at->subtable->source = memo_free_source(at->partition->log);
    int32_t listed = at->subtable->max_priority;
    if (!is_new && match.priority <= listed)
        return true;
    at->subtable->max_priority = match.priority;
    if (search_order_place(table, at->partition, at->subtable))
        return true;
    at->subtable->max_priority = listed;
    if (is_new)
        subtable_retire(at->subtable);
    return false;
}

static bool add_entry(struct p4_table *table, struct position at, struct p4_match match, struct p4_call call) {
    struct p4_entry *entry = new_entry(table, call, at.subtable->word_count);
    size_t direct_bytes = sizeof(struct p4_direct) + sizeof(struct p4_counter) + (core_count - 1) * CACHE_LINE;
    struct p4_direct *direct = table->info->has_direct ? calloc(1, direct_bytes) : NULL;
    if (entry && (direct || !table->info->has_direct)) {
        entry->priority = match.priority;
        entry->source = at.subtable->source;
        entry->shadowed = at.entry;
        if (direct)
            entry->words[table->info->data_words] = (uintptr_t)direct;
        for (unsigned i = 0; i < at.subtable->word_count; i++)
            entry->words[p4_table_key_offset(table) + i] =
                match.value[at.subtable->words[i].index] & at.subtable->words[i].mask;
        if (at.above || at.entry) {
            relink(at, entry);
            return true;
        }
        if (subtable_add(at.subtable, entry)) {
            replace_shortcut(table, NULL, entry);
            return true;
        }
    }
    free(entry);
    free(direct);
    return false;
}

enum p4_result p4_table_insert(struct p4_table *table, struct p4_match match, struct p4_call call) {
    struct position at = locate(table, match);
    if (at.found)
        return P4_EXISTS;
    if (table->count >= table->info->capacity || !list_subtable(table, &at, match))
        return P4_FULL;
    if (!add_entry(table, at, match, call)) {
        drop_if_empty(table, at.partition, at.subtable);
        return P4_FULL;
    }
    memo_note_insertion(at.partition->log, at.subtable);
    P4_ADD(table->count, 1);
    return P4_OK;
}

enum p4_result p4_table_modify(struct p4_table *table, struct p4_match match, struct p4_call call) {
    struct position at = locate(table, match);
    if (!at.found)
        return P4_NOT_FOUND;
    struct p4_entry *entry = new_entry(table, call, at.subtable->word_count);
    if (!entry)
        return P4_FULL;
    entry->priority = at.entry->priority;
    entry->source = at.entry->source;
    entry->shadowed = at.entry->shadowed;
    for (unsigned i = table->info->data_words; i < p4_table_key_offset(table) + at.subtable->word_count; i++)
        entry->words[i] = at.entry->words[i];
    relink(at, entry);
    replace_shortcut(table, at.entry, entry);
    memo_note_removal(at.partition->log, at.subtable);
    rcu_retire(at.entry);
    return P4_OK;
}

enum p4_result p4_table_delete(struct p4_table *table, struct p4_match match) {
    struct position at = locate(table, match);
    if (!at.found)
        return P4_NOT_FOUND;
    relink(at, at.entry->shadowed);
    memo_note_removal(at.partition->log, at.subtable);
    retire_entry(table, at.entry);
    drop_if_empty(table, at.partition, at.subtable);
    P4_ADD(table->count, -1);
    return P4_OK;
}

enum p4_result p4_table_set_default(struct p4_table *table, struct p4_call call) {
    struct p4_entry *old = table->default_entry, *entry = new_entry(table, call, 0);
    if (!entry)
        return P4_FULL;
    P4_PUBLISH(table->default_entry, entry);
    if (old)
        rcu_retire(old);
    return P4_OK;
}

const struct p4_entry *p4_table_find(const struct p4_table *table, struct p4_match match) {
    struct position at = locate(table, match);
    return at.found ? at.entry : NULL;
}

static void visit_subtable(const struct p4_table *table, const struct subtable *subtable, p4_visitor *visitor,
                           void *context) {
    u64 value[table->info->key_words + 1], mask[table->info->key_words + 1];
    memset(value, 0, sizeof value);
    memset(mask, 0, sizeof mask);
    for (u32 i = 0; i < (subtable->array->index_mask + 1) * BUCKET_SLOTS; i++) {
        const struct p4_entry *entry = subtable->array->buckets[i / BUCKET_SLOTS].slots[i % BUCKET_SLOTS], *next;
        for (; entry; entry = next) {
            next = entry->shadowed; // the visitor may retire the entry
            for (unsigned word = 0; word < subtable->word_count; word++) {
                mask[subtable->words[word].index] = subtable->words[word].mask;
                value[subtable->words[word].index] = entry->words[subtable->key_offset + word];
            }
            visitor(context, (struct p4_match){value, mask, entry->priority}, entry);
        }
    }
}

void p4_table_visit(const struct p4_table *table, p4_visitor *visitor, void *context) {
    P4_FOR_EACH_PARTITION(partition, table) {
        for (u32 i = 0; i < partition->order->count; i++)
            visit_subtable(table, partition->order->steps[i].subtable, visitor, context);
    }
}

u32 p4_table_mask_count(const struct p4_table *table) {
    u32 count = 0;
    P4_FOR_EACH_PARTITION(partition, table) {
        count += partition->order->count;
    }
    return count;
}

struct table_work p4_table_work(const struct p4_table *table) {
    struct table_work total = {0};
    FOR_EACH_CORE(core) {
        const struct table_work *work = core_line(table->work, core);
        total.probes += P4_PEEK(work->probes);
        total.memo_hits += P4_PEEK(work->memo_hits);
    }
    return total;
}

static void retire_visited(void *table, struct p4_match match P4_UNUSED, const struct p4_entry *entry) {
    retire_entry(table, (struct p4_entry *)entry);
}

// `order` takes the place of all that the partition has, and may be NULL.
static void empty_partition(struct p4_table *table, struct partition *partition, struct search_order *order) {
    struct search_order *old = partition->order;
    P4_PUBLISH(partition->order, order);
    if (!old)
        return;
    for (u32 i = 0; i < old->count; i++)
        memo_forget_source(partition->log, old->steps[i].subtable);
    for (u32 i = 0; i < old->count; i++) {
        visit_subtable(table, old->steps[i].subtable, retire_visited, table);
        subtable_retire(old->steps[i].subtable);
    }
    memo_retire(old->memo);
    rcu_retire(old);
}

// `order` is the one for any port, with the `exact` subtable. Both may be NULL.
static void empty_table(struct p4_table *table, struct search_order *order, struct subtable *exact) {
    P4_PUBLISH(table->exact, exact);
    P4_PUBLISH(table->count, 0);
    for (unsigned port = 0; port <= ANY_PORT; port++)
        empty_partition(table, &table->partitions[port], port == ANY_PORT ? order : NULL);
}

bool p4_table_reset(struct p4_table *table) {
    const struct p4_table_info *info = table->info;
    struct search_order *order = NULL;
    struct subtable *exact = NULL;
    if (info->kind == P4_MATCH_EXACT) {
        order = calloc(1, sizeof *order + sizeof order->steps[0]);
        if (!order || !(exact = subtable_create(NULL, info->key_words, p4_table_key_offset(table)))) {
            free(order);
            return false;
        }
        order->steps[order->count++].subtable = exact;
    }
    empty_table(table, order, exact);
    for (unsigned i = 0; i < info->constant_entry_count; i++)
        if (p4_table_insert(table, info->constant_entries[i].match, info->constant_entries[i].call) == P4_FULL)
            return false;
    return p4_table_set_default(table, info->default_call) == P4_OK;
}

bool p4_table_init(struct p4_table *table, const struct p4_table_info *info) {
    if (table->info) // its entries are laid out by the old description, and its shortcuts lead to them
        empty_table(table, NULL, NULL);
    for (unsigned port = 0; port <= ANY_PORT; port++)
        memo_log_free(table->partitions[port].log);
    if (table->default_entry)
        rcu_retire(table->default_entry);
    if (table->work)
        core_lines_free(table->work);
    memset(table, 0, offsetof(struct p4_table, shortcuts));
    table->info = info;
    return (table->work = core_lines_create()) && p4_table_reset(table);
}

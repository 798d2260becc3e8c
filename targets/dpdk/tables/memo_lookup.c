// A key has two slots. A new copy takes an empty one, or else either; what it evicts will try its own other slot.

#include "memo_lookup.h"

#include "burst_search.h"
#include "table_lookup.h"

#include <string.h>

enum { WINDOW = 1 << 16, SHORTEST_RUN = 4 };
// A memo needs some windows to fill. One that still loses then is left alone for a good while.
enum { MOST_LOSING_WINDOWS = 8, RESTING_WINDOWS = 256 };
// In probes of one subtable.
static const double COST_TO_RECALL = 1.2, COST_TO_REMEMBER = 3;

struct recall {
    struct p4_table *table;
    const struct partition *partition;
    const struct memo *memo;
    struct memo_copies *copies;
    const struct search_order *order;
    u64 generation; // read before all else, so no older than what the burst sees
    u32 key_offset;
    u32 packets;
    const p4_word *const *keys;
    const struct p4_entry **found;
    u32 hashes[P4_BURST];
};

P4_INLINE struct p4_entry *slot_at(u8 *slots, u32 slot_bytes, u32 slot_count, u32 hash) {
    return (struct p4_entry *)(slots + ((u64)hash * slot_count >> 32) * slot_bytes);
}

static struct p4_entry *slot_of(const struct recall *recall, u32 hash, bool second) {
    const struct memo *memo = recall->memo;
    return slot_at(recall->copies->slots, memo->slot_bytes, memo->slot_count, second ? hash * 0x9e3779b1u : hash);
}

static bool is_empty(const struct p4_entry *slot) {
    return !slot->stamp;
}

P4_INLINE void prefetch_slot(const struct p4_entry *slot, u32 bytes) {
    __builtin_prefetch(slot);
    for (u32 line = CACHE_LINE; P4_UNLIKELY(line < bytes); line += CACHE_LINE)
        __builtin_prefetch((const u8 *)slot + line);
}

// Returns the packets whose slots have their keys, and in `plain` those of them that are current and no misses.
P4_INLINE u32 find_slots(struct recall *restrict recall, u32 *plain, unsigned words) {
    const struct memo *memo = recall->memo;
    const p4_word *const *keys = recall->keys;
    const struct p4_entry **restrict found = recall->found;
    u8 *const slots = recall->copies->slots;
    const u32 slot_bytes = memo->slot_bytes, slot_count = memo->slot_count, key_offset = recall->key_offset;
    const u64 generation = recall->generation;
    struct unrolled_mask mask;
    unroll_mask(&mask, recall->memo->key.words, words);

    P4_FOR_EACH_BIT(i, recall->packets) {
        recall->hashes[i] = hash_masked(mask.words, words, keys[i]);
        found[i] = slot_at(slots, slot_bytes, slot_count, recall->hashes[i]);
        prefetch_slot(found[i], slot_bytes);
    }
    u32 elsewhere = 0, unusual = 0, absent = 0;
    P4_FOR_EACH_BIT(i, recall->packets) {
        elsewhere |= (u32)!same_key(&mask, keys[i], found[i]->words + key_offset, words) << i;
        unusual |= (u32)(((found[i]->stamp ^ generation) | found[i]->is_miss) != 0) << i;
    }
    P4_FOR_EACH_BIT(i, unusual & ~elsewhere) {
        elsewhere |= (u32)is_empty(found[i]) << i;
    }
    P4_FOR_EACH_BIT(i, elsewhere) {
        found[i] = slot_of(recall, recall->hashes[i], true);
        prefetch_slot(found[i], slot_bytes);
    }
    unusual &= ~elsewhere;
    P4_FOR_EACH_BIT(i, elsewhere) {
        bool same = same_key(&mask, keys[i], found[i]->words + key_offset, words);
        absent |= (u32)(!same || is_empty(found[i])) << i;
        unusual |= (u32)(found[i]->stamp != generation || found[i]->is_miss) << i;
    }
    *plain = recall->packets & ~absent & ~unusual;
    return recall->packets & ~absent;
}

// Where a copy's entry may have gone, another match of its subtable serves as well, unless it ranks lower.
// Returns the packets that have neither.
static u32 check_removals(struct recall *recall, u32 stale) {
    u32 lost = 0;
    P4_FOR_EACH_BIT(i, stale) {
        const struct p4_entry *copy = recall->found[i];
        const struct memo_source *source = &recall->partition->log->sources[copy->source];
        if (P4_ACQUIRE(source->last_removal) <= copy->stamp)
            continue;
        const struct subtable *subtable = P4_ACQUIRE(source->subtable);
        if (P4_ACQUIRE(recall->partition->order) != recall->order) // it may be new, with bits that the key lacks
            subtable = NULL;
        recall->found[i] = subtable ? subtable_find(subtable, recall->keys[i]) : NULL;
        lost |= (u32)(!recall->found[i] || recall->found[i]->priority < copy->priority) << i;
    }
    return lost;
}

static void check_insertions(struct recall *recall, u32 stale, const u64 stamps[]) {
    const struct search_order *order = recall->order;
    const struct p4_entry **found = recall->found, *entries[P4_BURST];
    u64 oldest = UINT64_MAX;
    int32_t lowest = INT32_MAX;
    P4_FOR_EACH_BIT(i, stale) {
        oldest = stamps[i] < oldest ? stamps[i] : oldest;
        lowest = found[i]->priority < lowest ? found[i]->priority : lowest;
    }
    for (u32 at = 0; at < order->count && order->steps[at].max_priority > lowest; at++) {
        const struct search_step *step = &order->steps[at];
        u64 last_insertion = P4_ACQUIRE(recall->partition->log->sources[step->source].last_insertion);
        if (last_insertion <= oldest)
            continue;
        u32 doubted = 0;
        P4_FOR_EACH_BIT(i, stale) {
            doubted |= (u32)((stamps[i] < last_insertion) & (found[i]->priority < step->max_priority)) << i;
        }
        p4_table_count_probes(recall->table, __builtin_popcount(doubted));
        P4_FOR_EACH_BIT(i, burst_probe(step->subtable, recall->keys, doubted, entries)) {
            found[i] = entries[i]->priority > found[i]->priority ? entries[i] : found[i];
        }
    }
}

static bool is_in_use(const struct recall *recall, const struct p4_entry *slot) {
    bool used = false;
    P4_FOR_EACH_BIT(i, recall->packets) {
        used |= recall->found[i] == slot;
    }
    return used;
}

static void copy_entry(const struct recall *recall, struct p4_entry *slot, const struct p4_entry *entry) {
    *slot = (struct p4_entry){.stamp = recall->generation,
                              .priority = entry->priority,
                              .action = entry->action,
                              .is_miss = entry->is_miss,
                              .source = entry->source};
    for (unsigned i = 0; i < recall->key_offset; i++)
        slot->words[i] = entry->words[i];
}

// Brings old copies up to date. Returns the packets that need a whole search.
static u32 refresh(struct recall *recall, u32 stale) {
    struct p4_entry *slots[P4_BURST];
    u64 stamps[P4_BURST];
    P4_FOR_EACH_BIT(i, stale) {
        slots[i] = (struct p4_entry *)recall->found[i];
        stamps[i] = slots[i]->stamp;
    }
    u32 lost = check_removals(recall, stale);
    check_insertions(recall, stale & ~lost, stamps);
    // All that share a slot have its key, so whatever one of them has found serves the others too.
    P4_FOR_EACH_BIT(i, stale & ~lost) {
        if (recall->found[i] != slots[i])
            copy_entry(recall, slots[i], recall->found[i]);
        slots[i]->stamp = recall->generation;
    }
    P4_FOR_EACH_BIT(i, lost) {
        slots[i]->stamp = 0;
    }
    return lost;
}

static void remember(struct recall *recall, unsigned i) {
    const struct memo_key *key = &recall->memo->key;
    struct p4_entry *slots[2];
    u64 words[MOST_MASK_WORDS];
    for (unsigned word = 0; word < key->word_count; word++)
        words[word] = recall->keys[i][key->words[word].index] & key->words[word].mask;
    for (unsigned choice = 0; choice < 2; choice++) {
        slots[choice] = slot_of(recall, recall->hashes[i], choice);
        if (!is_empty(slots[choice]) && !memcmp(slots[choice]->words + recall->key_offset, words, 8 * key->word_count))
            return; // from an earlier packet of the burst
    }
    struct p4_entry *slot = slots[!is_empty(slots[0])];
    if (!is_empty(slot)) {
        P4_ADD(recall->copies->evictions, 1);
        slot = slots[__builtin_parityll(recall->copies->evictions)];
    }
    if (is_in_use(recall, slot))
        return;
    copy_entry(recall, slot, recall->found[i]);
    memcpy(slot->words + recall->key_offset, words, 8 * key->word_count);
}

static u32 search(struct p4_table *table, const struct search_order *order, struct memo_account *account,
                  const p4_word *const keys[], u32 packets, const struct p4_entry *found[]) {
    u64 probes = 0;
    u32 missed = burst_search(order, keys, packets, found, &probes);
    account->searches += __builtin_popcount(packets);
    account->probes += probes;
    p4_table_count_probes(table, probes);
    return missed;
}

// `known` have slots with their keys. Returns the packets that missed.
static __attribute__((noinline)) u32 finish_the_rest(struct recall *recall, u32 known, u32 plain) {
    u32 stale = 0, missed = 0;
    P4_FOR_EACH_BIT(i, known & ~plain) {
        stale |= (u32)(recall->found[i]->stamp != recall->generation) << i;
    }
    known &= stale ? ~refresh(recall, stale) : known;
    P4_FOR_EACH_BIT(i, known & ~plain) {
        missed |= (u32)recall->found[i]->is_miss << i;
    }
    own_work(recall->table)->recalled |= known & ~missed;
    u32 unknown = recall->packets & ~known;
    missed |= search(recall->table, recall->order, &recall->copies->account, recall->keys, unknown, recall->found);
    P4_FOR_EACH_BIT(i, unknown) {
        if (recall->found[i])
            remember(recall, i);
    }
    return missed;
}

static void close_window(struct memo_account *account) {
    double depth = (double)account->probes / account->searches, saved = depth * (account->lookups - account->searches);
    if (account->windows_to_rest) {
        account->windows_to_rest -= account->windows_to_rest > 1 || depth > COST_TO_RECALL;
    } else if (saved > COST_TO_RECALL * account->lookups + COST_TO_REMEMBER * account->searches) {
        account->losing_windows = 0;
    } else if (++account->losing_windows == MOST_LOSING_WINDOWS) {
        account->losing_windows = 0;
        account->windows_to_rest = depth > COST_TO_RECALL ? RESTING_WINDOWS : 1;
    }
    account->lookups = account->searches = account->probes = 0;
}

// The copy that all these keys have, if they are on one port and it is current and no miss. Else NULL.
P4_INLINE const struct p4_entry *find_shared_slot(const struct recall *recall, const struct mask_word *port,
                                                  unsigned first, unsigned last, unsigned words) {
    const p4_word *const *keys = recall->keys;
    struct unrolled_mask mask;
    unroll_mask(&mask, recall->memo->key.words, words);
    u64 sought[MOST_MASK_WORDS], differences = 0, ports = 0;
    for (unsigned word = 0; word < words; word++)
        sought[word] = masked_word(&mask, keys[first], word);
    if (!same_key(&mask, keys[last], sought, words) || !same_key(&mask, keys[(first + last) / 2], sought, words))
        return NULL;
    const u64 port_index = port->index, first_port = keys[first][port_index];
    for (size_t i = first + 1; i <= last; i++) {
        for (unsigned word = 0; word < words; word++)
            differences |= masked_word(&mask, keys[i], word) ^ sought[word];
        ports |= keys[i][port_index] ^ first_port;
    }
    for (unsigned choice = 0; choice < 2 && !differences && !(ports & port->mask); choice++) {
        const struct p4_entry *slot = slot_of(recall, hash_masked(mask.words, words, keys[first]), choice);
        if (!is_empty(slot) && same_key(&mask, keys[first], slot->words + recall->key_offset, words))
            return slot->stamp == recall->generation && !slot->is_miss ? slot : NULL;
    }
    return NULL;
}

bool memo_recall_run(struct p4_table *table, const struct partition *partition, const p4_word *const keys[],
                     u32 packets, const struct p4_entry *found[]) {
    const unsigned first = __builtin_ctz(packets), last = 31 - __builtin_clz(packets), count = last - first + 1;
    if (count < SHORTEST_RUN || packets != (2u << last) - (1u << first))
        return false;
    struct recall recall;
    recall.generation = P4_ACQUIRE(partition->log->generation);
    const struct search_order *order = P4_ACQUIRE(partition->order);
    if (!order || !order->memo)
        return false;
    recall.memo = order->memo;
    recall.copies = &order->memo->by_core[this_core];
    recall.key_offset = p4_table_key_offset(table);
    recall.keys = keys;
    struct memo_account *account = &recall.copies->account;
    if (account->windows_to_rest || account->lookups + count >= WINDOW)
        return false;
    const struct mask_word port = {table->info->port_mask, table->info->port_word};
    const struct p4_entry *slot =
        WITH_UNROLLED_WORDS(recall.memo->key.word_count, find_shared_slot, &recall, &port, first, last);
    if (!slot)
        return false;
    for (size_t i = first; i <= last; i++)
        found[i] = slot;
    account->lookups += count;
    P4_ADD(recall.copies->lookups, count);
    own_work(table)->recalled |= packets;
    return true;
}

u32 memo_lookup(struct p4_table *table, const struct partition *partition, const p4_word *const keys[], u32 packets,
                const struct p4_entry *found[]) {
    struct recall recall;
    recall.generation = P4_ACQUIRE(partition->log->generation);
    recall.order = P4_ACQUIRE(partition->order);
    struct memo *memo = recall.order ? recall.order->memo : NULL;
    if (P4_UNLIKELY(!memo))
        return search(table, recall.order, &(struct memo_account){0}, keys, packets, found);

    // A window's last burst is searched in any case, to show what the memo saves.
    struct memo_copies *copies = &memo->by_core[this_core];
    P4_ADD(copies->lookups, __builtin_popcount(packets));
    bool closes_window = (copies->account.lookups += __builtin_popcount(packets)) >= WINDOW;
    if (closes_window || copies->account.windows_to_rest) {
        u32 missed = search(table, recall.order, &copies->account, keys, packets, found);
        if (closes_window)
            close_window(&copies->account);
        return missed;
    }

    recall.table = table;
    recall.partition = partition;
    recall.memo = memo;
    recall.copies = copies;
    recall.key_offset = p4_table_key_offset(table);
    recall.packets = packets;
    recall.keys = keys;
    recall.found = found;
    u32 plain, known = WITH_UNROLLED_WORDS(memo->key.word_count, find_slots, &recall, &plain);
    own_work(table)->recalled |= plain;
    return plain == packets ? 0 : finish_the_rest(&recall, known, plain);
}

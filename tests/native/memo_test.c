// A table's memo against a list that is searched from end to end, while overlapping entries come and go.

#include "check.h"
#include "rcu.h"
#include "table_lookup.h"

#include <pthread.h>
#include <string.h>

enum { WORDS = 12, STILL_RULES = 300, RULES = 400, FLOWS = 256, TOP_PRIORITY = 1000 };
enum { FORWARD, MISS };

static const u64 no_data[1];
static const struct p4_action_info actions[] = {[MISS].is_miss = true};
static const struct p4_table_info info = {.kind = P4_MATCH_TERNARY,
                                          .capacity = 1 << 20,
                                          .key_words = WORDS,
                                          .actions = actions,
                                          .action_count = 2,
                                          .data_words = 1,
                                          .memoized = true,
                                          .default_call = {0, no_data}};

static struct rule {
    u64 value[WORDS], mask[WORDS], data;
    int32_t priority;
    unsigned action;
    bool present;
} rules[RULES];

static struct p4_table table;
static u64 flows[FLOWS][WORDS], seed = 1, writes;

static struct memo *memo(void) {
    const struct search_order *order = P4_ACQUIRE(table.partitions[ANY_PORT].order);
    return order ? order->memo : NULL;
}

static void keep_awake(void) {
    struct memo *present = memo();
    if (present)
        present->by_core->account = (struct memo_account){0};
}

static u64 below(u64 limit) {
    return next_random(&seed) % limit;
}

static struct p4_match match_of(const struct rule *rule) {
    return (struct p4_match){rule->value, rule->mask, rule->priority};
}

static void remove_rule(struct rule *rule) {
    CHECK(!rule->present || p4_table_delete(&table, match_of(rule)) == P4_OK);
    rule->present = false;
}

// The rule becomes one for some flow, with a mask in the first `words`.
static void replace_rule(struct rule *rule, int32_t priority, unsigned words) {
    remove_rule(rule);
    const u64 *flow = flows[below(FLOWS)];
    for (unsigned i = 0; i < WORDS; i++) {
        rule->mask[i] = i < 3 ? (1u << below(4)) - 1 + (i == 0 ? 0x30 : 0) : i < words && !below(4);
        rule->value[i] = flow[i] & rule->mask[i];
    }
    rule->priority = priority;
    rule->action = below(8) ? FORWARD : MISS;
    rule->data = ++writes;
    rule->present = p4_table_insert(&table, match_of(rule), (struct p4_call){rule->action, &rule->data}) == P4_OK;
}

static void modify_rule(struct rule *rule) {
    rule->action = below(8) ? FORWARD : MISS;
    rule->data = ++writes;
    CHECK(!rule->present ||
          p4_table_modify(&table, match_of(rule), (struct p4_call){rule->action, &rule->data}) == P4_OK);
}

static void check_result(const u64 *key, const struct p4_entry *entry, bool missed) {
    int32_t best = 0;
    const struct rule *named = NULL;
    for (const struct rule *rule = rules; rule < rules + RULES; rule++) {
        bool covers = rule->present;
        for (unsigned i = 0; covers && i < WORDS; i++)
            covers = (key[i] & rule->mask[i]) == rule->value[i];
        best = covers && rule->priority > best ? rule->priority : best;
        named = covers && entry && entry->words[0] == rule->data ? rule : named;
    }
    CHECK(entry ? named && named->priority == best && named->action == entry->action : best == 0);
    CHECK(missed == (!entry || entry->action == MISS));
}

static void check_burst(u32 packets, unsigned first_flow, unsigned spread) {
    const p4_word *keys[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    for (unsigned k = 0; k < P4_BURST; k++)
        keys[k] = flows[(first_flow + k % spread) % FLOWS];
    u32 missed = p4_table_lookup_burst(&table, keys, packets, found);
    CHECK(!(missed & ~packets) && !(missed & table.work->recalled));
    P4_FOR_EACH_BIT(k, packets) {
        check_result(keys[k], found[k], missed >> k & 1);
    }
}

static void check_all_flows(void) {
    for (unsigned first = 0; first < FLOWS; first += P4_BURST)
        check_burst(UINT32_MAX, first, P4_BURST);
}

static void start_afresh(void) {
    CHECK(p4_table_reset(&table));
    memset(rules, 0, sizeof rules);
}

// The top rules widen the key past a cache line, and then let it narrow again.
static void agrees_with_a_linear_search(void) {
    for (unsigned round = 0; round < 12; round++) {
        if (round % 4 == 0)
            start_afresh();
        u64 hits = table.work->memo_hits;
        keep_awake();
        for (unsigned step = 0; step < 1500; step++) {
            struct rule *rule = &rules[below(4) && step > STILL_RULES ? STILL_RULES + below(20) : below(RULES)];
            if (!below(4))
                modify_rule(rule);
            else if (!below(4))
                remove_rule(rule);
            else if (rule < rules + STILL_RULES)
                replace_rule(rule, 1 + below(40), 3);
            else
                replace_rule(rule, TOP_PRIORITY, round % 4 == 2 && rule < rules + STILL_RULES + 20 ? WORDS : 3);
            if (round == 5) // so that slots collide
                memo()->slot_count = 64;
            if (below(2))
                check_burst(next_random(&seed), below(FLOWS), 1 + below(P4_BURST));
            p4_table_reorder(&table);
            rcu_reclaim();
        }
        CHECK(table.work->memo_hits > hits);
        CHECK(memo()->key.word_count == (round % 4 == 2 ? WORDS : 3));
        memo()->slot_count = memo()->bytes / memo()->slot_bytes;
    }
}

static void insertions_force_no_search(void) {
    start_afresh();
    for (unsigned r = 0; r < STILL_RULES; r++)
        replace_rule(&rules[r], 1 + below(40), 3);
    const u64 nothing[WORDS] = {0};
    rules[RULES - 1] = (struct rule){.priority = 1, .data = ++writes, .present = true};
    CHECK(p4_table_insert(&table, (struct p4_match){nothing, nothing, 1}, (struct p4_call){0, &writes}) == P4_OK);
    check_all_flows();
    u32 searches = memo()->by_core->account.searches;
    for (unsigned r = STILL_RULES + 1; r < RULES - 1; r++) {
        replace_rule(&rules[r], TOP_PRIORITY, 3);
        check_all_flows();
    }
    CHECK(memo()->by_core->account.searches == searches);
}

static void look_up_numbers(u64 count, u64 distinct) {
    u64 keys[P4_BURST][WORDS] = {0};
    const p4_word *pointers[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    for (u64 n = 0; n < count; n++) {
        keys[n % P4_BURST][0] = n % distinct << 8;
        pointers[n % P4_BURST] = keys[n % P4_BURST];
        CHECK((n + 1) % P4_BURST || p4_table_lookup_burst(&table, pointers, UINT32_MAX, found) == 0);
    }
}

static void insert_number(u64 value, u64 mask, int32_t priority) {
    const u64 values[WORDS] = {value}, masks[WORDS] = {mask};
    CHECK(p4_table_insert(&table, (struct p4_match){values, masks, priority}, (struct p4_call){0, &value}) == P4_OK);
}

static void delete_number(u64 value, u64 mask, int32_t priority) {
    const u64 values[WORDS] = {value}, masks[WORDS] = {mask};
    CHECK(p4_table_delete(&table, (struct p4_match){values, masks, priority}) == P4_OK);
}

static void is_used_only_while_it_pays(void) {
    start_afresh();
    insert_number(0, 1, 1);
    look_up_numbers(1 << 20, 100);
    CHECK(memo()->by_core->account.windows_to_rest);
    for (unsigned bit = 1; bit < 8; bit++)
        insert_number(1u << bit, ~0xffull | 1u << bit, 2);
    look_up_numbers(1 << 20, 100);
    CHECK(!memo()->by_core->account.windows_to_rest);
    look_up_numbers(1 << 20, UINT64_MAX);
    CHECK(memo()->by_core->account.windows_to_rest);
}

// Keys match a catch-all, and at times an entry whose data is the key.
static u64 published, withdrawn, reader_rounds;
static bool race_over;

static void *read_while_entries_churn(void *unused) {
    u64 keys[P4_BURST][WORDS] = {0};
    const p4_word *pointers[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    for (unsigned k = 0; k < P4_BURST; k++)
        keys[k][0] = k + 1, pointers[k] = keys[k];
    rcu_reader_online();
    while (!P4_ACQUIRE(race_over)) {
        keep_awake();
        u64 was_published = P4_ACQUIRE(published);
        CHECK(p4_table_lookup_burst(&table, pointers, UINT32_MAX, found) == 0);
        for (unsigned k = 0; k < P4_BURST; k++)
            CHECK(found[k]->words[0] == 0 || found[k]->words[0] == k + 1);
        // An entry that was there for the whole lookup has won.
        CHECK(P4_ACQUIRE(withdrawn) >= was_published || found[was_published % P4_BURST]->words[0]);
        P4_ADD(reader_rounds, 1);
        rcu_reader_quiescent();
    }
    rcu_reader_offline();
    return unused;
}

static void a_reader_sees_each_write_that_has_ended(void) {
    start_afresh();
    insert_number(0, 0x100, 1);
    pthread_t reader;
    CHECK(pthread_create(&reader, NULL, read_while_entries_churn, NULL) == 0);
    for (u64 n = 1; n < 100000 || P4_PEEK(reader_rounds) < 10000; n++) {
        u64 key = n % P4_BURST + 1, mask = 0xff | 1ull << (9 + n / 2000 % 50);
        insert_number(key, mask, TOP_PRIORITY);
        P4_PUBLISH(published, n);
        for (unsigned spins = below(2000); spins; spins--)
            (void)P4_PEEK(reader_rounds);
        __atomic_store_n(&withdrawn, n, __ATOMIC_SEQ_CST);
        delete_number(key, mask, TOP_PRIORITY);
    }
    P4_PUBLISH(race_over, true);
    pthread_join(reader, NULL);
}

int main(void) {
    CHECK(rcu_init() && p4_table_init(&table, &info));
    for (unsigned f = 0; f < FLOWS; f++)
        for (unsigned i = 0; i < WORDS; i++)
            flows[f][i] = next_random(&seed);
    agrees_with_a_linear_search();
    insertions_force_no_search();
    is_used_only_while_it_pays();
    a_reader_sees_each_write_that_has_ended();
    rcu_reclaim();
    puts("passed");
    return 0;
}

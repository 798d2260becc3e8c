// The tuple space against a list that is searched from end to end, and a reader racing the writer.

#include "check.h"
#include "rcu.h"
#include "table_lookup.h"

#include <pthread.h>
#include <string.h>

enum { WORDS = 10, RULES = 600, MASKS = 24 };

static const u64 no_data[1];
static const struct p4_table_info ternary = {.kind = P4_MATCH_TERNARY,
                                             .capacity = RULES - 50,
                                             .key_words = WORDS,
                                             .data_words = 1,
                                             .has_direct = true,
                                             .memoized = true,
                                             .default_call = {0, no_data}};

static struct rule {
    u64 value[WORDS], mask[WORDS], data;
    int32_t priority;
    bool present;
} rules[RULES];

static u64 seed = 1;

static struct p4_match match_of(const struct rule *rule) {
    return (struct p4_match){rule->value, rule->mask, rule->priority};
}

static bool covers(const struct rule *rule, const u64 *key) {
    for (unsigned i = 0; i < WORDS; i++)
        if ((key[i] & rule->mask[i]) != rule->value[i])
            return false;
    return true;
}

// Few values and priorities, so that rules overlap, tie and shadow each other.
static void make_rules(void) {
    u64 masks[MASKS][WORDS];
    for (unsigned m = 0; m < MASKS; m++)
        for (unsigned i = 0; i < WORDS; i++)
            masks[m][i] = i < m % (WORDS + 1) ? (1 + next_random(&seed) % 3) << (m % 2 * 62) : 0;
    for (unsigned r = 0; r < RULES;) {
        memcpy(rules[r].mask, masks[next_random(&seed) % MASKS], sizeof rules[r].mask);
        for (unsigned i = 0; i < WORDS; i++)
            rules[r].value[i] = (next_random(&seed) | next_random(&seed) << 62) & rules[r].mask[i];
        rules[r].priority = 1 + next_random(&seed) % 6;
        unsigned same = 0;
        while (memcmp(&rules[same], &rules[r], sizeof rules[r]))
            same++;
        r += same == r;
    }
}

static void check_result(const u64 *key, const struct p4_entry *entry) {
    int32_t best = 0;
    bool is_a_rule = false;
    for (unsigned r = 0; r < RULES; r++) {
        if (!rules[r].present || !covers(&rules[r], key))
            continue;
        best = rules[r].priority > best ? rules[r].priority : best;
        is_a_rule |= entry && entry->words[0] == rules[r].data && entry->priority == rules[r].priority;
    }
    CHECK(entry ? is_a_rule && entry->priority == best : best == 0);
}

static void check_lookups(struct p4_table *table) {
    u64 keys[P4_BURST][WORDS];
    const p4_word *pointers[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    for (unsigned k = 0; k < P4_BURST; k++) {
        // The same keys come again, so that the memo answers, from stale copies too.
        const struct rule *near = &rules[next_random(&seed) % 100];
        for (unsigned i = 0; i < WORDS; i++)
            keys[k][i] = near->value[i] | (k % 2 ? ~near->mask[i] : 0);
        pointers[k] = keys[k];
    }
    u32 packets = next_random(&seed) | 1u << 31, missed = p4_table_lookup_burst(table, pointers, packets, found);
    P4_FOR_EACH_BIT(k, packets) {
        CHECK((missed >> k & 1) == !found[k]);
        check_result(keys[k], found[k]);
        check_result(keys[k], p4_table_lookup(table, keys[k]));
    }
}

static void count_visit(void *count, struct p4_match match P4_UNUSED, const struct p4_entry *entry P4_UNUSED) {
    ++*(u32 *)count;
}

static void agrees_with_a_linear_search(const struct p4_table_info *info, u64 steps) {
    static struct p4_table table;
    CHECK(p4_table_init(&table, info));
    memset(rules, 0, sizeof rules);
    make_rules();
    u32 present = 0, visited = 0, refused = 0;
    for (u64 step = 1; step <= steps; step++) {
        struct rule *rule = &rules[next_random(&seed) % RULES];
        struct p4_call call = {0, &step};
        if (step / 5000 % 2 && next_random(&seed) % 16) { // it fills, then drains
            CHECK(p4_table_delete(&table, match_of(rule)) == (rule->present ? P4_OK : P4_NOT_FOUND));
            present -= rule->present;
            rule->present = false;
        } else if (rule->present) {
            CHECK(p4_table_insert(&table, match_of(rule), call) == P4_EXISTS);
            CHECK(p4_table_modify(&table, match_of(rule), call) == P4_OK);
        } else {
            rule->present = present < ternary.capacity;
            CHECK(p4_table_insert(&table, match_of(rule), call) == (rule->present ? P4_OK : P4_FULL));
            present += rule->present;
            refused += !rule->present;
        }
        rule->data = step;
        if (step % 10 == 0)
            check_lookups(&table);
        if (step % 100 == 0)
            p4_table_reorder(&table);
        rcu_reclaim();
    }
    p4_table_visit(&table, count_visit, &visited);
    CHECK(visited == present && table.count == present && refused && !table.work->memo_hits == !info->memoized);
    CHECK(p4_table_reset(&table) && p4_table_is_empty(&table));
}

enum { STEADY_KEYS = P4_BURST, CHURNED_KEYS = 20000 };
static struct p4_table raced[2];
static bool race_over;
static u64 reader_rounds;

static void *read_steady_keys(void *unused) {
    u64 keys[STEADY_KEYS];
    const p4_word *pointers[STEADY_KEYS];
    const struct p4_entry *found[STEADY_KEYS];
    for (unsigned k = 0; k < STEADY_KEYS; k++)
        keys[k] = k, pointers[k] = &keys[k];
    rcu_reader_online();
    while (!P4_ACQUIRE(race_over)) {
        CHECK(p4_table_lookup_burst(&raced[1], pointers, UINT32_MAX, found) == 0);
        for (unsigned k = 0; k < STEADY_KEYS; k++) {
            const struct p4_entry *exact = p4_table_lookup_exact(&raced[0], &keys[k], 1, 1);
            CHECK(exact && exact->words[0] == k && found[k]->words[0] == k);
        }
        P4_ADD(reader_rounds, 1);
        rcu_reader_quiescent();
    }
    rcu_reader_offline();
    return unused;
}

static void a_reader_never_loses_an_entry_that_stays(void) {
    static const struct p4_table_info infos[] = {
        {.kind = P4_MATCH_EXACT, .capacity = 1 << 16, .key_words = 1, .data_words = 1, .default_call = {0, no_data}},
        {.kind = P4_MATCH_TERNARY,
         .capacity = 1 << 16,
         .key_words = 1,
         .data_words = 1,
         .default_call = {0, no_data},
         .memoized = true},
    };
    const u64 all = UINT64_MAX;
    for (unsigned t = 0; t < 2; t++) {
        CHECK(p4_table_init(&raced[t], &infos[t]));
        for (u64 k = 0; k < STEADY_KEYS; k++)
            CHECK(p4_table_insert(&raced[t], (struct p4_match){&k, &all, t}, (struct p4_call){0, &k}) == P4_OK);
    }
    pthread_t reader;
    CHECK(pthread_create(&reader, NULL, read_steady_keys, NULL) == 0);
    for (unsigned round = 0; round < 8 || round % 4 || P4_PEEK(reader_rounds) < 1000; round++) {
        unsigned t = round / 2 % 2;
        for (u64 n = 0; n < CHURNED_KEYS; n++) {
            u64 key = (n + 1) << 8, mask = ~(n % 4), steady = n % STEADY_KEYS;
            struct p4_match match = {&key, &mask, t * (1 + n % 3)};
            CHECK((round % 2 ? p4_table_delete(&raced[t], match)
                             : p4_table_insert(&raced[t], match, (struct p4_call){0, &n})) == P4_OK);
            CHECK(p4_table_modify(&raced[t], (struct p4_match){&steady, &all, t}, (struct p4_call){0, &steady}) ==
                  P4_OK);
            if (n % 1000 == 0)
                rcu_reclaim();
        }
    }
    P4_PUBLISH(race_over, true);
    pthread_join(reader, NULL);
}

int main(void) {
    CHECK(rcu_init());
    agrees_with_a_linear_search(&ternary, 30000);
    // Some masks have all of this port, some a part and some none.
    static struct p4_table_info partitioned = ternary, searched = ternary;
    partitioned.port_word = searched.port_word = 1;
    partitioned.port_mask = searched.port_mask = 3;
    searched.memoized = false;
    agrees_with_a_linear_search(&partitioned, 12000);
    agrees_with_a_linear_search(&searched, 7000);
    a_reader_never_loses_an_entry_that_stays();
    rcu_reclaim();
    puts("passed");
    return 0;
}

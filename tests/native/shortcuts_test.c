// An exact table of one word against an array, with keys that share their shortcuts.

#include "check.h"
#include "rcu.h"
#include "table_lookup.h"

enum { PLACES = 8, KEYS = 4 * PLACES };

static const u64 no_data[2];
static const struct p4_table_info narrow = {
    .kind = P4_MATCH_EXACT, .capacity = KEYS, .key_words = 1, .data_words = 1, .default_call = {0, no_data}};
static const struct p4_table_info wide = {.kind = P4_MATCH_EXACT,
                                          .capacity = KEYS,
                                          .key_words = 1,
                                          .data_words = 2,
                                          .has_direct = true,
                                          .default_call = {0, no_data}};

static struct p4_table table;
static u64 expected[KEYS]; // 0: absent
static u64 seed = 1, writes;

static u64 key_of(unsigned index) {
    return index % PLACES + (u64)(index / PLACES) * SHORTCUTS;
}

static void check_all(void) {
    rcu_reclaim(); // so that a shortcut to an entry that has gone is a use after free
    for (unsigned index = 0; index < KEYS; index++) {
        u64 key = key_of(index);
        const struct p4_entry *entry = p4_table_lookup_exact(&table, &key, 1, p4_table_key_offset(&table));
        CHECK((entry ? entry->words[0] : 0) == expected[index]);
    }
}

// Inserts or modifies it, or deletes it.
static void write_key(unsigned index, bool present) {
    const u64 key = key_of(index), all = UINT64_MAX, data[2] = {++writes};
    struct p4_match match = {&key, &all, 0};
    if (present)
        CHECK((expected[index] ? p4_table_modify : p4_table_insert)(&table, match, (struct p4_call){0, data}) == P4_OK);
    else
        CHECK(p4_table_delete(&table, match) == (expected[index] ? P4_OK : P4_NOT_FOUND));
    expected[index] = present ? writes : 0;
    check_all();
}

static void expect_nothing(void) {
    for (unsigned index = 0; index < KEYS; index++)
        expected[index] = 0;
    check_all();
}

static u64 data_at_shortcut(unsigned index) {
    const struct p4_entry *entry = table.shortcuts[shortcut_of(key_of(index))];
    return entry ? entry->words[0] : 0;
}

static void the_first_key_has_the_shortcut_through_its_changes(void) {
    CHECK(shortcut_of(key_of(0)) == shortcut_of(key_of(PLACES)));
    write_key(0, true);
    write_key(PLACES, true);
    write_key(PLACES, true);
    CHECK(data_at_shortcut(0) == expected[0]);
    write_key(0, true);
    write_key(PLACES, false);
    CHECK(data_at_shortcut(0) == expected[0]);
    write_key(0, false);
    CHECK(data_at_shortcut(0) == 0);
}

static void write_at_random(void) {
    for (unsigned step = 0; step < 2000; step++)
        write_key(next_random(&seed) % KEYS, next_random(&seed) % 3);
}

int main(void) {
    CHECK(rcu_init() && p4_table_init(&table, &narrow));
    the_first_key_has_the_shortcut_through_its_changes();
    write_at_random();
    CHECK(p4_table_reset(&table));
    expect_nothing();
    write_at_random();
    for (unsigned round = 0; round < 3; round++) {
        CHECK(p4_table_init(&table, round == 1 ? &wide : &narrow));
        expect_nothing();
        write_at_random();
    }
    puts("passed");
    return 0;
}

// What one port does in a partitioned table costs another no probe and no hit of its memo.

#include "check.h"
#include "rcu.h"
#include "table_lookup.h"

enum { WORDS = 3, QUIET = 1, NOISY = 2, QUIET_MASKS = 4, FLOWS = 256, NOISY_MASKS = 500, PORT_SHIFT = 16 };
static const u64 PORT_MASK = 0xffffull << PORT_SHIFT;

static const u64 no_data[1];
static const struct p4_table_info memoized = {.kind = P4_MATCH_TERNARY,
                                              .capacity = 1 << 20,
                                              .key_words = WORDS,
                                              .data_words = 1,
                                              .memoized = true,
                                              .port_mask = PORT_MASK,
                                              .default_call = {0, no_data}};
static struct p4_table table;

// The entry's data is its port.
static void write_entry(bool present, u64 port, u64 value, u64 mask, u64 other_mask, int32_t priority) {
    const u64 values[WORDS] = {port << PORT_SHIFT, value}, masks[WORDS] = {PORT_MASK, mask, other_mask};
    struct p4_match match = {values, masks, priority};
    CHECK((present ? p4_table_insert(&table, match, (struct p4_call){0, &port}) : p4_table_delete(&table, match)) ==
          P4_OK);
}

static void add_entries_for(u64 port) {
    for (u64 n = 0; n < QUIET_MASKS; n++)
        write_entry(true, port, n, 0xffffffff | 1ull << (32 + n), 0, 1);
    write_entry(true, port, 0, 0, 0, 0);
}

struct cost {
    u64 probes, memo_hits;
};

static struct cost look_up(u64 port, u64 first, u64 count) {
    struct cost before = {table.work->probes, table.work->memo_hits};
    u64 keys[P4_BURST][WORDS] = {0};
    const p4_word *pointers[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    for (u64 n = first; n < first + count; n += P4_BURST) {
        for (unsigned k = 0; k < P4_BURST; k++)
            keys[k][0] = port << PORT_SHIFT | 7, keys[k][1] = n + k, pointers[k] = keys[k];
        CHECK(p4_table_lookup_burst(&table, pointers, UINT32_MAX, found) == 0);
        for (unsigned k = 0; k < P4_BURST; k++)
            CHECK(found[k]->words[0] == port);
    }
    return (struct cost){table.work->probes - before.probes, table.work->memo_hits - before.memo_hits};
}

static void tick(unsigned count) {
    while (count--) {
        p4_table_reorder(&table);
        rcu_reclaim();
    }
}

static void masks_lengthen_only_their_own_ports_lookups(void) {
    static struct p4_table_info searched = memoized;
    searched.memoized = false;
    CHECK(p4_table_init(&table, &searched));
    add_entries_for(QUIET);
    add_entries_for(NOISY);
    u64 alone = look_up(QUIET, 0, FLOWS).probes;
    for (u64 n = 1; n <= NOISY_MASKS; n++)
        write_entry(true, NOISY, 1ull << 63, 1ull << 63, n, 2);
    CHECK(look_up(QUIET, 0, FLOWS).probes == alone && alone <= FLOWS * (QUIET_MASKS + 1));
    CHECK(look_up(NOISY, 0, FLOWS).probes == alone + FLOWS * NOISY_MASKS);
    CHECK(p4_table_mask_count(&table) == 2 * (QUIET_MASKS + 1) + NOISY_MASKS);
}

static void a_memo_outlasts_its_neighbours_masks_churn_and_flows(void) {
    CHECK(p4_table_init(&table, &memoized));
    add_entries_for(QUIET);
    add_entries_for(NOISY);
    look_up(QUIET, 0, FLOWS);
    for (u64 n = 1; n <= 100; n++) {
        write_entry(true, NOISY, 1ull << 63, 1ull << 63, 1ull << n % 64, 1 + n); // new bits, at a higher priority
        write_entry(n % 2, NOISY, 99, 0xffffffff | 1ull << 32, 0, 1);            // a mask that both ports have
        look_up(NOISY, n << 12, 1 << 11);
        tick(1);
        struct cost cost = look_up(QUIET, 0, FLOWS);
        CHECK(cost.probes == 0 && cost.memo_hits == FLOWS);
    }
}

static unsigned large_memos(void) {
    unsigned count = 0;
    P4_FOR_EACH_PARTITION(partition, &table) {
        count += partition->order->memo->bytes == LARGE_MEMO_BYTES;
    }
    return count;
}

static void a_few_memos_grow_for_many_flows_and_shrink_when_idle(void) {
    enum { MANY = 1 << 14, PORTS = 10 };
    CHECK(p4_table_init(&table, &memoized));
    for (u64 port = 1; port <= PORTS; port++) {
        add_entries_for(port);
        look_up(port, 0, MANY);
    }
    tick(1);
    CHECK(large_memos() == 8);
    look_up(1, 0, MANY);
    CHECK(look_up(1, 0, MANY).memo_hits > MANY * 99 / 100);
    tick(200);
    CHECK(large_memos() == 0);
    look_up(PORTS, MANY, MANY);
    tick(1);
    CHECK(table.partitions[PORTS].order->memo->bytes == LARGE_MEMO_BYTES);
}

static void numbers_that_share_a_partition_stay_apart(void) {
    CHECK(p4_table_init(&table, &memoized));
    add_entries_for(QUIET);
    add_entries_for(QUIET + P4_PORT_LIMIT);
    for (unsigned round = 0; round < 2; round++) {
        look_up(QUIET, 0, FLOWS);
        look_up(QUIET + P4_PORT_LIMIT, 0, FLOWS);
    }
}

// Each place in turn has a key of another port, or one that an entry of higher priority takes.
static void one_key_in_a_run_may_differ(void) {
    enum { OTHER = QUIET + P4_PORT_LIMIT, TAKEN = 1 };
    CHECK(p4_table_init(&table, &memoized));
    write_entry(true, QUIET, 0, 0, 0, 0);
    write_entry(true, QUIET, TAKEN, TAKEN, 0, 1);
    add_entries_for(NOISY);
    add_entries_for(OTHER);
    const u64 usual[WORDS] = {QUIET << PORT_SHIFT, 8};
    const u64 odd[][WORDS] = {{NOISY << PORT_SHIFT, 8}, {OTHER << PORT_SHIFT, 8}, {QUIET << PORT_SHIFT, 8 | TAKEN}};
    const p4_word *keys[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    for (unsigned round = 0; round < 3 * (P4_BURST + 1); round++) {
        for (unsigned k = 0; k < P4_BURST; k++)
            keys[k] = k == round / 3 ? odd[round % 3] : usual;
        CHECK(p4_table_lookup_burst(&table, keys, UINT32_MAX, found) == 0);
        for (unsigned k = 0; k < P4_BURST; k++)
            CHECK(found[k]->words[0] == keys[k][0] >> PORT_SHIFT && found[k]->priority == (int)(keys[k][1] & TAKEN));
    }
    CHECK(table.work->recalled == UINT32_MAX);
    write_entry(true, QUIET, 8, 8, 0, 5);
    CHECK(p4_table_lookup_burst(&table, keys, UINT32_MAX, found) == 0 && found[P4_BURST - 1]->priority == 5);
}

int main(void) {
    CHECK(rcu_init());
    masks_lengthen_only_their_own_ports_lookups();
    a_memo_outlasts_its_neighbours_masks_churn_and_flows();
    a_few_memos_grow_for_many_flows_and_shrink_when_idle();
    numbers_that_share_a_partition_stay_apart();
    one_key_in_a_run_may_differ();
    rcu_reclaim();
    puts("passed");
    return 0;
}

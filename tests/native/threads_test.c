// For ThreadSanitizer: one thread uses every call that writes a table, while two others look up as forwarding cores do.

#include "check.h"
#include "rcu.h"
#include "table_lookup.h"

#include <pthread.h>
#include <sched.h>

enum { PORT, ADDRESS, OTHER, WORDS };
enum { PORTS = 3, STEADY = 64, CHURNED = 1500, MASKS = 12, ROUNDS = 12, BURSTS_BETWEEN_PHASES = 20 };
enum { EXACT_ID, EXACT_WIDE, TERNARY, MEMOIZED, TABLES };
// An entry's data: the address that it is for, and the round that wrote it.
enum { OWNER, ROUND, DATA_WORDS };

static const u64 no_data[DATA_WORDS];
#define INFO(...)                                                                                                      \
    { .capacity = 1 << 14, .data_words = DATA_WORDS, .default_call = {0, no_data}, __VA_ARGS__ }
static const struct p4_table_info infos[TABLES] = {
    [EXACT_ID] = INFO(.kind = P4_MATCH_EXACT, .key_words = 1),
    [EXACT_WIDE] = INFO(.kind = P4_MATCH_EXACT, .key_words = WORDS),
    [TERNARY] = INFO(.kind = P4_MATCH_TERNARY, .key_words = WORDS, .has_direct = true),
    [MEMOIZED] = INFO(.kind = P4_MATCH_TERNARY, .key_words = WORDS, .memoized = true, .port_mask = 0x1ff),
};
static struct p4_table tables[TABLES];

// The threads' own signals are relaxed, with fences. The sanitizer takes no order from those, so the only order
// that it sees is the one that the tables and RCU give.
static u64 finished_round, bursts, churned_hits;
enum { CORES = 2 };
static bool resetting, over;

static void make_key(unsigned table, u64 address, u64 key[WORDS]) {
    key[PORT] = table == EXACT_ID ? address : 1 + address % PORTS;
    key[ADDRESS] = address;
    key[OTHER] = 0;
}

static void check_entry(u64 address, const struct p4_entry *entry, u64 oldest_round) {
    CHECK(!entry || entry->words[OWNER] == address);
    if (address >= STEADY)
        P4_ADD_SHARED(churned_hits, entry != NULL);
    else if (!entry || entry->words[ROUND] < oldest_round) {
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        CHECK(P4_PEEK(resetting));
    }
}

static void look_up_a_burst(unsigned t, u64 *seed) {
    u64 keys[P4_BURST][WORDS], addresses[P4_BURST], round = P4_PEEK(finished_round);
    const p4_word *pointers[P4_BURST];
    const struct p4_entry *found[P4_BURST];
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (unsigned k = 0; k < P4_BURST; k++) {
        addresses[k] = next_random(seed) % (k % 2 ? STEADY : STEADY + CHURNED);
        make_key(t, addresses[k], keys[k]);
        pointers[k] = keys[k];
    }
    p4_table_lookup_burst(&tables[t], pointers, UINT32_MAX, found);
    for (unsigned k = 0; k < P4_BURST; k++) {
        check_entry(addresses[k], found[k], round);
        if (found[k] && infos[t].has_direct)
            p4_count_direct(p4_entry_direct(found[k], DATA_WORDS)->counter, 1);
    }
    p4_table_uncount(&tables[t], 1);
    for (unsigned k = 0; k < 4; k++)
        check_entry(addresses[k],
                    t <= EXACT_WIDE ? p4_table_lookup_exact(&tables[t], keys[k], infos[t].key_words, DATA_WORDS)
                                    : p4_table_lookup(&tables[t], keys[k]),
                    round);
    CHECK(p4_table_default(&tables[t])->words[ROUND] >= round || P4_PEEK(resetting));
    CHECK(!p4_table_is_empty(&tables[t]) || P4_PEEK(resetting));
}

static void *forward(void *core) {
    u64 seed = 1 + (this_core = (uintptr_t)core);
    rcu_reader_online();
    for (u64 own = 1; !P4_PEEK(over); own++) {
        look_up_a_burst(own % TABLES, &seed);
        P4_ADD_SHARED(bursts, 1);
        rcu_reader_quiescent();
        if (own % 61 == 0) { // as when it sleeps
            rcu_reader_offline();
            sched_yield();
            rcu_reader_online();
        }
    }
    rcu_reader_offline();
    return NULL;
}

typedef enum p4_result writing(struct p4_table *table, struct p4_match match, struct p4_call call);

static enum p4_result delete_entry(struct p4_table *table, struct p4_match match, struct p4_call call P4_UNUSED) {
    return p4_table_delete(table, match);
}

// Masks differ with the address and the round, and some name no port. `rank` gives one match several priorities.
static void write_entries(writing *write, u64 first, u64 count, u64 round, int32_t rank) {
    for (u64 address = first; address < first + count; address++) {
        for (unsigned t = rank ? TERNARY : 0; t < TABLES; t++) {
            u64 other = (address % MASKS + 1) << (address < STEADY ? 0 : round);
            u64 key[WORDS], mask[WORDS] = {address % 5 ? 0x1ff : 0, UINT64_MAX, other}, data[] = {address, round};
            make_key(t, address, key);
            key[PORT] &= t < TERNARY ? UINT64_MAX : mask[PORT];
            struct p4_match match = {key, t < TERNARY ? NULL : mask, t < TERNARY ? 0 : 1 + address % 3 + rank};
            CHECK(write(&tables[t], match, (struct p4_call){0, data}) == P4_OK);
        }
        if (address % 500 == 0)
            rcu_reclaim();
    }
}

static void count_packets(void *total, struct p4_match match P4_UNUSED, const struct p4_entry *entry) {
    *(u64 *)total += p4_direct_total(p4_entry_direct(entry, DATA_WORDS)->counter).packets;
}

static void keep_house(void) {
    for (u64 start = P4_PEEK(bursts); P4_PEEK(bursts) < start + BURSTS_BETWEEN_PHASES;)
        sched_yield();
    for (unsigned times = 0; times < 20 * TABLES; times++)
        p4_table_reorder(&tables[times % TABLES]);
    rcu_reclaim();
}

int main(void) {
    core_count = CORES;
    CHECK(rcu_init());
    for (unsigned t = 0; t < TABLES; t++)
        CHECK(p4_table_init(&tables[t], &infos[t]));
    write_entries(p4_table_insert, 0, STEADY, 0, 0);
    pthread_t forwarders[CORES];
    for (uintptr_t core = 0; core < CORES; core++)
        CHECK(pthread_create(&forwarders[core], NULL, forward, (void *)core) == 0);
    for (u64 round = 1; round <= ROUNDS; round++) {
        write_entries(p4_table_insert, STEADY, CHURNED, round, 0);
        write_entries(p4_table_insert, STEADY, CHURNED / 4, round, 7);
        keep_house();
        write_entries(p4_table_modify, 0, STEADY + CHURNED, round, 0);
        for (unsigned t = 0; t < TABLES; t++)
            CHECK(p4_table_set_default(&tables[t], (struct p4_call){0, (u64[]){0, round}}) == P4_OK);
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        P4_ADD(finished_round, 1);
        keep_house();
        write_entries(delete_entry, STEADY, CHURNED / 4, round, 7);
        write_entries(delete_entry, STEADY, CHURNED, round, 0);
        keep_house();
    }
    u64 counted = 0;
    p4_table_visit(&tables[TERNARY], count_packets, &counted);
    CHECK(counted && P4_PEEK(churned_hits) && p4_table_work(&tables[MEMOIZED]).memo_hits);

    P4_ADD(resetting, true);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (unsigned times = 0; times < 4; times++) {
        for (unsigned t = 0; t < TABLES; t++)
            CHECK(p4_table_reset(&tables[t]));
        write_entries(p4_table_insert, 0, STEADY + CHURNED, ROUNDS, 0);
        keep_house();
    }
    P4_ADD(over, true);
    for (unsigned core = 0; core < CORES; core++)
        pthread_join(forwarders[core], NULL);
    puts("passed");
    return 0;
}

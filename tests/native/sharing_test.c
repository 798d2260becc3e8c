// For ThreadSanitizer: three cores share connections, a row of registers and a meter, as the P4 program uses them.

#include "check.h"
#include "conntrack.h"

#include <pthread.h>

enum { CORES = 3, STEPS = 60000, LASTING = 300, BRIEF = 3000, NAT_PORTS = 200, LIMIT = 1000, ROWS = 3 };
enum { WORD_NUMBER = 1, WORD_PACKETS, WORD_TWICE };
enum { METER_BURST = 1000, ANNOUNCED_PORT = 2000, PARENTS = 4 };

static u64 records[(LIMIT + 2) * RECORD_WORDS];
static u64 sent[LASTING], opened[LASTING], related, green;
static struct p4_meter meter = {{0, METER_BURST, 0}, {0, METER_BURST, 0}, 0, {0}}, *meter_cell = &meter;
static struct { u64 packets, last_used; } rows[ROWS];

#define AS_ARGUMENTS(t) (t).src, (t).dst, (t).src_port, (t).dst_port, (t).zone, (t).protocol, (t).kind

static struct tuple tuple_number(u32 n) {
    struct tuple t = {.src = 100 + n, .dst = 1};
    t.src_port = 5000;
    t.dst_port = 69;
    t.protocol = IPPROTO_UDP;
    return t;
}

// Of a number below LASTING, both directions come. The others are translated, to few ports, and soon over.
static void track(struct packet *packet, u32 n, bool is_reply) {
    struct tuple original = tuple_number(n), t = is_reply ? tuple_reversed(&original) : original;
    u32 end;
    u8 nat, refusal;
    ct_find(packet, AS_ARGUMENTS(t), &end, &nat);
    if (!end) {
        ct_insert(packet, AS_ARGUMENTS(t), n >= LASTING && n % 4 == 0 ? CT_SRC_NAT : 0, 9, 9, 1, NAT_PORTS, &end,
                  &refusal);
        CHECK(end || refusal); // so no other core opened it in between
        if (!end)
            return;
        record_of(end)[WORD_NUMBER] = n;
        record_of(end)[WORD_PACKETS] = record_of(end)[WORD_TWICE] = 0;
        P4_POKE(record_of(end)[WORD_DEADLINE], n < LASTING ? UINT64_MAX : clock_microseconds() + 2000);
        if (n < LASTING)
            P4_ADD_SHARED(opened[n], 1);
    }
    u64 *record = record_of(end);
    CHECK(record[WORD_NUMBER] == n && record[WORD_TWICE] == 2 * record[WORD_PACKETS]);
    record[WORD_TWICE] = 2 * ++record[WORD_PACKETS];
    if (n < LASTING)
        P4_ADD_SHARED(sent[n], 1);
    if (n < PARENTS) {
        u8 role;
        ct_settle_role(packet, end, ROLE_TFTP, &role);
        guard_take(&connections.lock);
        expect(&connections.ends[end].role->expected, end, ANNOUNCED_PORT, ANNOUNCED_PORT, false);
        guard_give(&connections.lock);
    }
}

static void read_parent(struct packet *packet, u32 n) {
    struct tuple original = tuple_number(n), t = tuple_reversed(&original);
    t.dst_port = ANNOUNCED_PORT;
    u32 parent;
    u128 address;
    u16 port;
    u8 nat;
    ct_find_expectation(packet, AS_ARGUMENTS(t), &parent, &nat, &address, &port);
    CHECK(!parent || (record_of(parent)[WORD_NUMBER] == n &&
                      record_of(parent)[WORD_TWICE] == 2 * record_of(parent)[WORD_PACKETS]));
    P4_ADD_SHARED(related, parent != 0);
}

static void use_row(u32 row) {
    u64 timestamp = clock_microseconds();
    packet_guard_row(0, row, &timestamp);
    CHECK(timestamp >= rows[row].last_used);
    rows[row].last_used = timestamp;
    rows[row].packets++;
    packet_guard_give();
}

static void *forward(void *core) {
    static u64 shared_clock;
    u64 seed = 1 + (this_core = (uintptr_t)core);
    struct rte_mbuf frame = {.port = 0};
    struct packet packet = {.frame = &frame};
    for (unsigned step = 0; step < STEPS; step++) {
        if (step % P4_BURST == 0)
            clock_reading.microseconds = P4_ADD_SHARED(shared_clock, P4_BURST);
        u32 n = next_random(&seed) % (step % 2 ? LASTING : LASTING + BRIEF);
        frame.port = n < LASTING ? 2 + n : n % 5 == 0; // so that only brief ones are displaced
        track(&packet, n, n < LASTING && next_random(&seed) % 2);
        if (step % 16 == 0)
            read_parent(&packet, n % PARENTS);
        packet_guard_give();
        use_row(step % ROWS);
        P4_ADD_SHARED(green, p4_meter_execute(&meter_cell, 1, clock_microseconds()) == P4_GREEN);
        if (step % 500 == 0) {
            guard_take(&connections.lock);
            connections_sweep();
            guard_give(&connections.lock);
        }
    }
    return NULL;
}

int main(void) {
    core_count = CORES;
    connections_start(records);
    connections.limit = LIMIT;
    pthread_t threads[CORES];
    for (uintptr_t core = 0; core < CORES; core++)
        CHECK(pthread_create(&threads[core], NULL, forward, (void *)core) == 0);
    for (unsigned core = 0; core < CORES; core++)
        pthread_join(threads[core], NULL);

    clock_reading.microseconds = CORES * STEPS;
    for (u32 n = 0; n < LASTING; n++) {
        struct tuple t = tuple_number(n);
        u32 end = connection_find(&t);
        CHECK(end && opened[n] == 1 && record_of(end)[WORD_PACKETS] == sent[n]);
    }
    u32 used = 0;
    for (u32 end = 2; end < connections.ends_touched; end += 2) {
        used += connections.ends[end].used;
        if (connections.ends[end].used && !connection_is_over(end)) // so no two have one translation
            CHECK(connection_find(&connections.ends[end + 1].tuple) == end + 1);
    }
    CHECK(used == connections.count && used == connections.zones[0].count && used <= LIMIT);
    CHECK(used == connections.ports[0].count + connections.ports[1].count + LASTING);
    CHECK(related && green == METER_BURST);
    for (unsigned row = 0; row < ROWS; row++)
        CHECK(rows[row].packets == CORES * STEPS / ROWS);
    puts("passed");
    return 0;
}

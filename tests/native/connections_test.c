// The connection table against a plain array, while it grows, empties and fills again.

#include "check.h"
#include "connections.h"

enum { TUPLES = 20000, STEPS = 1000000, TEST_ZONES = 3, LIFETIME = 100000 };

static u64 records[(TUPLES + 1) * RECORD_WORDS];
static struct {
    u32 end;
    u64 deadline;
} model[TUPLES];

static struct tuple tuple_number(u32 n) {
    struct tuple t = {.src = (u128)(n / 64) << (n & 1 ? 96 : 0), .dst = 1};
    t.src_port = n % 64;
    t.dst_port = 80;
    t.zone = n % TEST_ZONES;
    t.kind = n & 1 ? TUPLE_IPV6 : 0;
    return t;
}

static void step(u64 *seed) {
    u32 n = next_random(seed) % TUPLES;
    struct tuple original = tuple_number(n), reply = tuple_reversed(&original);
    u32 end = model[n].deadline > clock_microseconds() ? model[n].end : 0;
    CHECK(connection_find(&reply) == (end ? end + 1 : 0));
    CHECK(connection_find(&original) == end);
    if (!end) {
        CHECK(connections_admit(original.zone, 1) == NOT_REFUSED);
        model[n].end = connection_add(&original, &reply, 0, 1);
        model[n].deadline = clock_microseconds() + 1 + next_random(seed) % LIFETIME;
        record_of(model[n].end)[WORD_DEADLINE] = model[n].deadline;
    } else if (next_random(seed) % 8 == 0) {
        connection_remove(end + n % 2);
        model[n].deadline = 0;
    }
}

int main(void) {
    u64 seed = 1;
    connections_start(records);
    for (unsigned i = 1; i <= STEPS; i++) {
        step(&seed);
        clock_reading.microseconds += i % (STEPS / 4) ? 1 : LIFETIME;
        if (i % 1000 == 0)
            connections_sweep();
    }
    CHECK(connections.count > 0 && connections.bucket_count > TUPLES);
    for (unsigned i = 0; i < TUPLES; i++)
        connections_sweep();
    CHECK(connections.count == 0 && connections.ports[1].count == 0);
    for (unsigned zone = 0; zone < TEST_ZONES; zone++)
        CHECK(connections.zones[zone].count == 0);
    for (u32 bucket = 0; bucket < connections.bucket_count; bucket++)
        CHECK(connections.buckets[bucket] == 0);
    puts("passed");
}

// Who gets the forwarding core, with ports whose bursts cost a set number of probes.

#include "check.h"
#include "clock.h"
#include "table_lookup.h"
#include "turns.h"

enum { TURNS = 100000, LONG_SEARCH = 1000, NANOSECONDS_A_PACKET = 70 };

static struct source {
    struct port port;
    u32 burst, probes_a_packet;
    u64 nanoseconds;
} sources[2];
static struct lane lanes[3];
P4_PER_THREAD struct lane *own_lanes = lanes;
P4_PER_THREAD struct clock_reading clock_reading;
static u64 now, nanoseconds_a_probe = 1;

void clock_tick(void) {
    clock_reading.nanoseconds = now;
}

static bool receive(struct port *port, unsigned queue P4_UNUSED) {
    struct source *source = (struct source *)port;
    u64 taken = source->burst * (NANOSECONDS_A_PACKET + source->probes_a_packet * nanoseconds_a_probe);
    source->nanoseconds += taken;
    now += taken;
    port_own_counts(port)->received.packets += source->burst;
    p4_probes += source->burst * source->probes_a_packet;
    return source->burst;
}

// Returns the bursts that the second port got. The first must never sit out.
static u64 bursts_beside(u32 first_burst, u32 first_probes, u32 second_probes) {
    static const struct port_driver driver = {.receive = receive};
    sources[0] = (struct source){{.driver = &driver, .number = 1}, first_burst, first_probes, 0};
    sources[1] = (struct source){{.driver = &driver, .number = 2}, P4_BURST, second_probes, 0};
    struct rx_queue queues[] = {{.port = &sources[0].port}, {.port = &sources[1].port}};
    lanes[1] = lanes[2] = (struct lane){0};
    for (unsigned turn = 0; turn < TURNS; turn++) {
        clock_tick();
        turns_offer(&queues[0], 1);
        turns_offer(&queues[1], 1);
        turns_end();
    }
    CHECK(lanes[1].counts.received.packets == (u64)TURNS * first_burst);
    CHECK(queues[0].busy_time == sources[0].nanoseconds && queues[1].busy_time == sources[1].nanoseconds);
    return lanes[2].counts.received.packets / P4_BURST;
}

int main(void) {
    CHECK(bursts_beside(P4_BURST, 1, 16) == TURNS);
    CHECK(bursts_beside(P4_BURST - 1, 1, LONG_SEARCH) == TURNS); // the core has time to spare
    CHECK(bursts_beside(P4_BURST, LONG_SEARCH, LONG_SEARCH) == TURNS);
    CHECK(bursts_beside(P4_BURST, 1, 18) > TURNS / 4);
    for (nanoseconds_a_probe = 1; nanoseconds_a_probe <= 25; nanoseconds_a_probe *= 5) { // on any machine
        bursts_beside(P4_BURST, 1, LONG_SEARCH);
        u64 times_as_much = sources[0].nanoseconds / sources[1].nanoseconds;
        CHECK(times_as_much >= 9 && times_as_much <= 12);
    }
    puts("passed");
    return 0;
}

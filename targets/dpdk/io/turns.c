#include "turns.h"

#include "clock.h"
#include "table_lookup.h"

// A queue sits out for this many times as long as its work beyond the free probes took.
enum { FREE_PROBES_A_PACKET = 16, REST_FOR_WORK = 11 };
enum { LONGEST_REST = 20000000 }; // in nanoseconds, since the core may have been taken away meanwhile

static P4_PER_THREAD bool is_crowded, was_crowded; // a queue within its allowance had a full burst

static u64 exact_time(void) {
    clock_tick();
    return clock_now();
}

static bool offer(struct rx_queue *queue) {
    // The clock costs as much as a packet, so only a queue that was costly in the last second is timed.
    bool is_timed = clock_now() < queue->timed_until;
    if (P4_UNLIKELY(is_timed && was_crowded && clock_now() < queue->rests_until))
        return true;
    const struct p4_counter *received = &port_own_counts(queue->port)->received;
    u64 packets = received->packets, probes = p4_probes, start = P4_UNLIKELY(is_timed) ? exact_time() : 0;
    bool had_any = queue->port->driver->receive(queue->port, queue->index);
    packets = received->packets - packets;
    probes = p4_probes - probes;
    if (P4_LIKELY(probes <= FREE_PROBES_A_PACKET * packets)) {
        is_crowded |= packets >= P4_BURST;
        return had_any;
    }
    u64 end = exact_time(),
        rest = is_timed ? REST_FOR_WORK * (end - start) * (probes - FREE_PROBES_A_PACKET * packets) / probes : 0;
    P4_POKE(queue->rests_until, end + (rest < LONGEST_REST ? rest : LONGEST_REST));
    P4_POKE(queue->timed_until, end + NANOSECONDS_A_SECOND);
    return had_any;
}

bool turns_offer(struct rx_queue *queue, unsigned weight) {
    u64 start = clock_now();
    bool had_any = offer(queue);
    if (had_any && weight)
        P4_ADD(queue->busy_time, weight * (exact_time() - start));
    return had_any;
}

void turns_end(void) {
    was_crowded = is_crowded;
    is_crowded = false;
}

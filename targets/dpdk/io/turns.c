#include "turns.h"

#include "table_lookup.h"

// A burst of plain packets takes about as long as 600 probes, so a costly port gets a small part of a crowded core.
enum { FREE_PROBES_A_PACKET = 16, PROBES_A_TURN = 40 };

static P4_PER_THREAD unsigned full_bursts, earlier_full_bursts; // from queues that owe nothing

bool turns_offer(struct rx_queue *queue) {
    u64 repaid = (u64)PROBES_A_TURN * earlier_full_bursts;
    if (P4_UNLIKELY(queue->debt > repaid && repaid)) {
        queue->debt -= repaid;
        return true;
    }
    const struct p4_counter *received = &port_own_counts(queue->port)->received;
    u64 packets = received->packets, probes = p4_probes;
    bool had_any = queue->port->driver->receive(queue->port, queue->index);
    packets = received->packets - packets;
    probes = p4_probes - probes;
    u64 debt = probes > FREE_PROBES_A_PACKET * packets ? probes - FREE_PROBES_A_PACKET * packets : 0;
    if (queue->debt != debt) // the next queue of its port lies beside it, and is another core's
        P4_POKE(queue->debt, debt);
    full_bursts += packets >= P4_BURST && !debt;
    return had_any;
}

void turns_end(void) {
    earlier_full_bursts = full_bursts;
    full_bursts = 0;
}

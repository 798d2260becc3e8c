#include "turns.h"

#include "table_lookup.h"

// A burst of plain packets takes about as long as 600 probes, so a costly port gets a small part of a crowded core.
enum { FREE_PROBES_A_PACKET = 16, PROBES_A_TURN = 40 };

static u64 owed[P4_PORT_LIMIT];
static unsigned full_bursts, earlier_full_bursts; // from ports that owe nothing

void turns_offer(struct port *port) {
    u64 *debt = &owed[port->number], repaid = (u64)PROBES_A_TURN * earlier_full_bursts;
    if (P4_UNLIKELY(*debt > repaid && repaid)) {
        *debt -= repaid;
        return;
    }
    u64 packets = port->received.packets, probes = p4_probes;
    port->driver->receive(port);
    packets = port->received.packets - packets;
    probes = p4_probes - probes;
    *debt = probes > FREE_PROBES_A_PACKET * packets ? probes - FREE_PROBES_A_PACKET * packets : 0;
    full_bursts += packets >= P4_BURST && !*debt;
}

void turns_end(void) {
    earlier_full_bursts = full_bursts;
    full_bursts = 0;
}

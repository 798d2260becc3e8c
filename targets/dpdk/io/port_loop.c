#include "port_loop.h"

#include "buffer.h"
#include "devices.h"
#include "engine.h"
#include "refusals.h"

enum { MOST_WAITING = 4096 };

static struct rte_mbuf *by_core[MOST_CORES][MOST_WAITING]; // each with the port that it arrives on
static P4_PER_THREAD u32 first, end;

static unsigned transmit(struct port *port, unsigned queue P4_UNUSED, struct rte_mbuf **frames, unsigned count) {
    struct refused refused = {0};
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        if (!ports_by_number[port->device]) {
            refuse_frame(&refused, frame, DROP_TX_LINK_DOWN);
        } else if (end - first == MOST_WAITING) {
            refuse_frame(&refused, frame, DROP_TX_QUEUE_FULL);
        } else if ((frame->ol_flags & BUFFER_LOOPS) == BUFFER_LOOPS) {
            refuse_frame(&refused, frame, DROP_LOOP_LIMIT);
        } else {
            frame->ol_flags += BUFFER_ONE_LOOP;
            frame->port = port->device;
            by_core[this_core][end++ % MOST_WAITING] = frame;
        }
    }
    return leave_refused(&refused, frames, count);
}

bool loops_receive(void) {
    if (P4_LIKELY(first == end))
        return false;
    struct rte_mbuf **waiting = by_core[this_core];
    for (u32 last = end; first != last;) {
        struct rte_mbuf *frames[P4_BURST];
        unsigned count = 0;
        u16 number = waiting[first % MOST_WAITING]->port;
        while (count < P4_BURST && first != last && waiting[first % MOST_WAITING]->port == number)
            frames[count++] = waiting[first++ % MOST_WAITING];
        if (ports_by_number[number])
            port_deliver(ports_by_number[number], frames, count);
        else // as on a cable that has been pulled
            rte_pktmbuf_free_bulk(frames, count);
    }
    return true;
}

static void describe(struct port *port, struct port_status *status) {
    status->link_up = P4_PEEK(ports_by_number[port->device]);
}

const char *port_open_loop(struct port *port, const char *number, enum opening opening P4_UNUSED) {
    static const struct port_driver driver = {.transmit = transmit, .describe = describe};
    size_t digits = strspn(number, "0123456789");
    if (!digits || digits > 3 || number[digits] || atoi(number) >= P4_CPU_PORT)
        return device_fault("'%s' names no datapath port; write loop:NUMBER, below %d", port->name, P4_CPU_PORT);
    port->driver = &driver;
    port->tx_queues = core_count;
    port->device = atoi(number);
    port->offloads = engine_takes_unfinished(port->device) ? ALL_OFFLOADS : 0;
    return NULL;
}

#include "port.h"

#include "buffer.h"
#include "capture.h"
#include "passes.h"

#include <pthread.h>

struct port *ports_by_number[P4_PORT_LIMIT];
struct port *ports[P4_PORT_LIMIT];
unsigned port_count;

static struct port storage[P4_PORT_LIMIT];
static struct lane lanes[MOST_CORES][P4_PORT_LIMIT];
P4_PER_THREAD struct lane *own_lanes = lanes[0];
static pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER; // so that no device is described as it closes

static unsigned refuse(struct port *port P4_UNUSED, unsigned queue P4_UNUSED, struct rte_mbuf **frames P4_UNUSED,
                       unsigned count) {
    memset(port_refusals, DROP_TX_LINK_DOWN, count);
    return 0;
}

const struct port_driver port_away = {.transmit = refuse};
struct port removed_ports = {.driver = &port_away, .name = "", .number = P4_DROP_PORT, .fd = -1};

void port_insert(const struct port *opened) {
    struct port *port = &storage[opened->number];
    *port = *opened;
    FOR_EACH_CORE(core) {
        lanes[core][port->number].port = port;
    }
    ports_by_number[port->number] = ports[port_count++] = port;
}

void port_withdraw(struct port *port) {
    unsigned at = 0;
    while (ports[at] != port)
        at++;
    memmove(ports + at, ports + at + 1, (--port_count - at) * sizeof *ports);
    ports_by_number[port->number] = NULL;
    FOR_EACH_CORE(core) {
        lanes[core][port->number].port = NULL;
    }
}

void ports_use_own_lanes(void) {
    own_lanes = lanes[this_core];
}

static void add_counts(struct port_counts *sum, const struct port_counts *part) {
    p4_counter_add(&sum->received, &part->received);
    p4_counter_add(&sum->sent, &part->sent);
    sum->rx_errors += P4_PEEK(part->rx_errors);
    sum->tx_dropped += P4_PEEK(part->tx_dropped);
}

struct port_counts port_counts(const struct port *port) {
    struct port_counts sum = {0};
    FOR_EACH_CORE(core) {
        add_counts(&sum, &lanes[core][port->number].counts);
    }
    return sum;
}

u64 ports_received_by(unsigned core) {
    u64 packets = 0;
    for (unsigned number = 0; number < P4_PORT_LIMIT; number++)
        packets += P4_PEEK(lanes[core][number].counts.received.packets);
    return packets;
}

void port_count_as_removed(struct port *withdrawn) {
    FOR_EACH_CORE(core) {
        add_counts(&lanes[core][removed_ports.number].counts, &lanes[core][withdrawn->number].counts);
        lanes[core][withdrawn->number].counts = (struct port_counts){0};
    }
    removed_ports.earlier_rx_dropped += port_describe(withdrawn).device_rx_dropped;
}

static struct port_status describe(struct port *port) {
    struct port_status status = {.link_up = !port->fault};
    if (port->driver->describe)
        port->driver->describe(port, &status);
    if (port->fault)
        snprintf(status.fault, sizeof status.fault, "%s", port->fault);
    status.device_rx_dropped += port->earlier_rx_dropped;
    return status;
}

struct port_status port_describe(struct port *port) {
    pthread_mutex_lock(&driver_lock);
    struct port_status status = describe(port);
    pthread_mutex_unlock(&driver_lock);
    return status;
}

static void copy_device(struct port *to, const struct port *from) {
    to->driver = from->driver;
    to->fault = from->fault;
    to->fd = from->fd;
    to->device = from->device;
    to->state = from->state;
    to->rx_queues = from->rx_queues;
    to->tx_queues = from->tx_queues;
    to->node = from->node;
    to->offloads = from->offloads;
}

void port_exchange_device(struct port *port, struct port *other) {
    struct port before;
    pthread_mutex_lock(&driver_lock);
    port->earlier_rx_dropped = describe(port).device_rx_dropped;
    copy_device(&before, port);
    copy_device(port, other);
    copy_device(other, &before);
    pthread_mutex_unlock(&driver_lock);
}

void port_deliver(struct port *port, struct rte_mbuf **frames, unsigned count) {
    u64 bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        frames[i]->port = port->number;
        bytes += frames[i]->pkt_len;
    }
    P4_ADD(port_own_counts(port)->received.packets, count);
    P4_ADD(port_own_counts(port)->received.bytes, bytes);
    if (is_capturing(CAPTURE_IN))
        capture_frames(CAPTURE_IN, port->number, frames, count);
    passes_receive(frames, count);
    ports_flush();
}

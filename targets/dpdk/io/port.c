#include "port.h"

#include "buffer.h"
#include "capture.h"
#include "cpu_port.h"
#include "passes.h"

#include <pthread.h>

struct port *ports_by_number[P4_PORT_LIMIT];
struct port *ports[P4_PORT_LIMIT];
unsigned port_count;

static struct port storage[P4_PORT_LIMIT];
static struct port *to_flush[P4_PORT_LIMIT];
static unsigned to_flush_count;
static pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER; // so that no device is described as it closes

static unsigned refuse(struct port *port, struct rte_mbuf **frames P4_UNUSED, unsigned count) {
    memset(port->refusals, DROP_TX_LINK_DOWN, count);
    return 0;
}

const struct port_driver port_away = {.transmit = refuse};
struct port removed_ports = {.driver = &port_away, .name = "", .number = P4_DROP_PORT, .fd = -1};

void port_insert(const struct port *opened) {
    struct port *port = &storage[opened->number];
    *port = *opened;
    memset(port->refusals, DROP_TX_QUEUE_FULL, sizeof port->refusals);
    ports_by_number[port->number] = ports[port_count++] = port;
}

void port_withdraw(struct port *port) {
    unsigned at = 0;
    while (ports[at] != port)
        at++;
    memmove(ports + at, ports + at + 1, (--port_count - at) * sizeof *ports);
    ports_by_number[port->number] = NULL;
}

static void add_counter(struct p4_counter *sum, const struct p4_counter *counter) {
    sum->packets += counter->packets;
    sum->bytes += counter->bytes;
}

void port_count_as_removed(struct port *withdrawn) {
    add_counter(&removed_ports.received, &withdrawn->received);
    add_counter(&removed_ports.sent, &withdrawn->sent);
    removed_ports.rx_errors += withdrawn->rx_errors;
    removed_ports.tx_dropped += withdrawn->tx_dropped;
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
}

void port_exchange_device(struct port *port, struct port *other) {
    struct port before;
    pthread_mutex_lock(&driver_lock);
    port->earlier_rx_dropped = describe(port).device_rx_dropped;
    copy_device(&before, port);
    copy_device(port, other);
    copy_device(other, &before);
    memset(port->refusals, DROP_TX_QUEUE_FULL, sizeof port->refusals);
    pthread_mutex_unlock(&driver_lock);
}

void port_deliver(struct port *port, struct rte_mbuf **frames, unsigned count) {
    u64 bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        frames[i]->port = port->number;
        bytes += frames[i]->pkt_len;
    }
    P4_ADD(port->received.packets, count);
    P4_ADD(port->received.bytes, bytes);
    if (is_capturing(CAPTURE_IN))
        capture_frames(CAPTURE_IN, port->number, frames, count);
    passes_receive(frames, count);
    ports_flush();
}

static void flush(struct port *port) {
    u64 bytes = 0;
    for (unsigned i = 0; i < port->queued; i++)
        bytes += port->queue[i]->pkt_len;
    if (is_capturing(CAPTURE_OUT))
        capture_frames(CAPTURE_OUT, port->number, port->queue, port->queued);
    unsigned sent = port->driver->transmit(port, port->queue, port->queued);
    for (unsigned i = sent; i < port->queued; i++) {
        bytes -= port->queue[i]->pkt_len;
        drop(port->queue[i], port->refusals[i - sent]);
    }
    P4_ADD(port->sent.packets, sent);
    P4_ADD(port->sent.bytes, bytes);
    P4_ADD(port->tx_dropped, port->queued - sent);
    port->queued = 0;
}

// The queue is either empty, and not yet due for a flush, or full.
void port_make_room(struct port *port) {
    if (port->queued)
        flush(port);
    else
        to_flush[to_flush_count++] = port;
}

void ports_flush(void) {
    while (to_flush_count)
        flush(to_flush[--to_flush_count]);
    cpu_port_flush();
}

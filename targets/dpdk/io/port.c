#include "port.h"

#include "buffer.h"
#include "capture.h"
#include "cpu_port.h"
#include "fatal.h"
#include "passes.h"

#include <pthread.h>

struct port *ports_by_number[P4_PORT_LIMIT];
struct port *ports[P4_PORT_LIMIT];
unsigned port_count;

static struct port storage[P4_PORT_LIMIT];
static struct port *to_flush[P4_PORT_LIMIT];
static unsigned to_flush_count;
static pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER; // so that no device is described as it closes

struct port *port_add(u16 number, u32 label, const char *name) {
    if (number >= P4_CPU_PORT || ports_by_number[number])
        fatal("port %u: datapath port %u is taken or reserved", label, number);
    struct port *port = &storage[port_count];
    *port = (struct port){.number = number, .label = label, .name = name, .fd = -1};
    memset(port->refusals, DROP_TX_QUEUE_FULL, sizeof port->refusals);
    return ports_by_number[number] = ports[port_count++] = port;
}

const char *port_devargs(const struct port *port) {
    return strncmp(port->name, "dpdk:", strlen("dpdk:")) == 0 ? port->name + strlen("dpdk:") : NULL;
}

static struct port_status describe(struct port *port) {
    struct port_status status = {.link_up = true};
    if (port->driver->describe)
        port->driver->describe(port, &status);
    status.device_rx_dropped += port->earlier_rx_dropped;
    return status;
}

struct port_status port_describe(struct port *port) {
    pthread_mutex_lock(&driver_lock);
    struct port_status status = describe(port);
    pthread_mutex_unlock(&driver_lock);
    return status;
}

void port_change_driver(struct port *port, const struct port_driver *driver, int device) {
    pthread_mutex_lock(&driver_lock);
    port->earlier_rx_dropped = describe(port).device_rx_dropped;
    port->driver = driver;
    port->device = device;
    memset(port->refusals, DROP_TX_QUEUE_FULL, sizeof port->refusals);
    pthread_mutex_unlock(&driver_lock);
}

void ports_close(void) {
    for (unsigned i = 0; i < port_count; i++)
        if (ports[i]->driver->close)
            ports[i]->driver->close(ports[i]);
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

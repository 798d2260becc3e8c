// The switch's ports, whatever is behind them. devices.h adds and removes them.
// The forwarding core owns their queues and writes their statistics; any thread may describe one.
#pragma once

#include "drops.h"
#include "program.h"

struct port;

struct port_status {
    u8 mac[6];
    bool link_up;
    u32 mtu, ifindex; // 0 if it has none
    u64 device_rx_dropped;
    char fault[256];
};

// A driver may leave out any but `transmit`.
struct port_driver {
    // Hands what has arrived to port_deliver(). Returns whether there was anything.
    bool (*receive)(struct port *port);
    // Takes the first so many frames, and leaves the rest to the caller. If it knows that one of those met something
    // other than a full queue, it says so in `refusals`, in their order.
    unsigned (*transmit)(struct port *port, struct rte_mbuf **frames, unsigned count);
    void (*describe)(struct port *port, struct port_status *status);
    // Called about once a second.
    void (*tend)(struct port *port);
    // When the port is removed: the first drops the frames that it keeps, while forwarding is paused. The second
    // deletes what would outlast `close`.
    void (*drain)(struct port *port);
    void (*destroy)(struct port *port);
    void (*close)(struct port *port);
};

struct port {
    const struct port_driver *driver;
    char *name;  // the device's text
    char *fault; // why it could not be opened, or NULL
    u16 number;  // in the P4 program
    u32 label;   // the number that the user gave it
    int fd;      // readable when `receive` has work; -1 if the port must be polled
    int device;  // the driver's own handle
    void *state; // likewise
    struct p4_counter received, sent;
    u64 rx_errors, tx_dropped;
    u64 earlier_rx_dropped; // by devices that it has closed
    unsigned queued;
    u8 refusals[P4_BURST]; // each an `enum drop_reason`
    struct rte_mbuf *queue[P4_BURST];
};

extern struct port *ports_by_number[P4_PORT_LIMIT];
extern struct port *ports[P4_PORT_LIMIT];
extern unsigned port_count;

// The sums of the ports that are gone. Its number is P4_DROP_PORT.
extern struct port removed_ports;
// Of a port whose device another datapath has, or could not be opened. What is sent to it is dropped.
extern const struct port_driver port_away;

// These three are for while forwarding is paused. The first copies a port that is open.
void port_insert(const struct port *opened);
void port_withdraw(struct port *port);
void port_exchange_device(struct port *port, struct port *other);
void port_count_as_removed(struct port *withdrawn);

struct port_status port_describe(struct port *port);

// Counts up to P4_BURST frames, forwards them and flushes the ports.
void port_deliver(struct port *port, struct rte_mbuf **frames, unsigned count);

void port_make_room(struct port *port);
void ports_flush(void);

P4_INLINE void port_send(u16 number, struct rte_mbuf *frame) {
    struct port *port = ports_by_number[number];
    if (P4_UNLIKELY(!port)) {
        drop(frame, DROP_NO_PORT);
        return;
    }
    if (P4_UNLIKELY(port->queued % P4_BURST == 0))
        port_make_room(port);
    port->queue[port->queued++] = frame;
}

// The switch's ports, whatever is behind them. They are added before forwarding starts.
// The forwarding core owns their queues and writes their statistics; any thread may describe one.
#pragma once

#include "drops.h"
#include "program.h"

struct port;

struct port_status {
    u8 mac[6];
    bool link_up;
    u64 device_rx_dropped;
};

// A driver may leave out any but `transmit`.
struct port_driver {
    // Hands what has arrived to port_deliver(). Returns whether there was anything.
    bool (*receive)(struct port *port);
    // Takes the first so many frames, and leaves the rest to the caller. If it knows that one of those met something
    // other than a full queue, it says so in `refusals`, in their order.
    unsigned (*transmit)(struct port *port, struct rte_mbuf **frames, unsigned count);
    void (*describe)(struct port *port, struct port_status *status);
    // Called about once a second, for a port with an `fd`.
    void (*tend)(struct port *port);
    void (*close)(struct port *port);
};

struct port {
    const struct port_driver *driver;
    const char *name;
    u16 number; // in the P4 program
    u32 label;  // the number that the user gave it
    int fd;     // readable when `receive` has work; -1 if the port must be polled
    int device; // the driver's own handle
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

struct port *port_add(u16 number, u32 label, const char *name);
void port_open_dpdk(struct port *port, const char *devargs);
// One that `may_be_missing` is taken up when it appears.
void port_open_linux(struct port *port, const char *interface, bool may_be_missing);
// Takes the socket that another datapath opened.
void port_adopt_linux(struct port *port, int fd);
void port_release_dpdk(int device);
// NULL unless it is a DPDK device.
const char *port_devargs(const struct port *port);
// On the forwarding core, between bursts.
void port_change_driver(struct port *port, const struct port_driver *driver, int device);
struct port_status port_describe(struct port *port);
void ports_close(void);

// Of a port whose device another datapath has. What is sent to it is dropped.
extern const struct port_driver port_away;
// From another thread, while forwarding runs. The first returns whether there was any.
bool ports_release_devices(void);
void ports_open_devices(void);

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

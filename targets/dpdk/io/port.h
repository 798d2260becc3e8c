// The switch's ports, whatever is behind them. devices.h adds and removes them.
// Each core has a lane to each port, with its own batch and statistics. Any thread may describe a port.
#pragma once

#include "drops.h"
#include "program.h"

enum { MOST_QUEUES = MOST_CORES };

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
    // Hands what has arrived to port_deliver(). Returns whether there was anything. One core reads a queue.
    bool (*receive)(struct port *port, unsigned queue);
    // Takes the first so many frames, and leaves the rest to the caller. If it knows that one of those met something
    // other than a full queue, it says so in `port_refusals`, in their order. One core at a time sends to a queue.
    unsigned (*transmit)(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count);
    // For one that keeps frames to send later. A core that has sent to a queue calls it at each turn, as it would
    // `transmit`, until it returns 0. Else it returns the nanoseconds for which the core may sleep.
    u64 (*pace)(struct port *port, unsigned queue);
    // In the pause after any port has come, gone or changed. It may set its numbers of queues and its offloads.
    void (*settle)(struct port *port);
    void (*describe)(struct port *port, struct port_status *status);
    // Called about once a second on the first core, while others may use the port.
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
    // Up to MOST_QUEUES, and changed only in a pause. A port with an `fd` has one to receive from. There is at least
    // one to send to; with fewer than there are cores, those take turns at them.
    unsigned rx_queues, tx_queues;
    int node;                   // NUMA, or ANY_NODE
    unsigned offloads;          // those that `transmit` takes (buffer.h); changed only in a pause
    struct port *default_queue; // if not NULL, it gets what is sent to this port
    u64 earlier_rx_dropped;     // by devices that it has closed
};

struct port_counts {
    struct p4_counter received, sent;
    u64 rx_errors, tx_dropped;
};

struct lane {
    unsigned queued;
    bool is_backlogged, is_paced; // it is on the core's list of those
    struct port *port;            // NULL if there is none of its number
    struct port_counts counts;
    struct rte_mbuf *batch[P4_BURST];
    struct backlog *backlog;
} __attribute__((aligned(CACHE_LINE)));

extern P4_PER_THREAD struct lane *own_lanes;     // by number
extern P4_PER_THREAD u8 port_refusals[P4_BURST]; // each an `enum drop_reason`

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

// Of all cores.
struct port_counts port_counts(const struct port *port);
u64 ports_received_by(unsigned core);

// For a core.

void ports_use_own_lanes(void);

P4_INLINE struct port_counts *port_own_counts(const struct port *port) {
    return &own_lanes[port->number].counts;
}

// Counts up to P4_BURST frames, forwards them and flushes the ports.
void port_deliver(struct port *port, struct rte_mbuf **frames, unsigned count);

// False if the lane has no port.
bool port_make_room(struct lane *lane);
void ports_flush(void);
// For a shaper, between bursts: sends up to P4_BURST frames past the port's default queue.
void port_send_shaped(u16 number, struct rte_mbuf **frames, unsigned count);
// Tries the shared queues again that were in use. Returns whether frames still wait for one.
bool ports_send_backlogs(void);
// Returns the nanoseconds after which it must be called again.
u64 ports_pace(void);
// Flushes, and waits until no frame of this core's waits for a shared queue.
void ports_settle(void);

P4_INLINE void port_send(u16 number, struct rte_mbuf *frame) {
    struct lane *lane = &own_lanes[number];
    if (P4_UNLIKELY(lane->queued % P4_BURST == 0) && !port_make_room(lane))
        drop(frame, DROP_NO_PORT);
    else
        lane->batch[lane->queued++] = frame;
}

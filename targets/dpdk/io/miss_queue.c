#include "miss_queue.h"

#include "buffer.h"
#include "fatal.h"
#include "port.h"
#include "shares.h"
#include "table_lookup.h"

#include <rte_cycles.h>

enum {
    COMMON_FLOWS = 1024,
    MAX_FLOWS = WITH_RESERVE(COMMON_FLOWS),
    COMMON_HELD = 4096,
    MAX_HELD_FOR_ONE_FLOW = 512,
    LARGE_FRAME_WEIGHT = 16, // so that held frames never take all the large buffers
    PROBES_A_MISS = 48,      // its cost to the core, which its port may come to owe (turns.h)
    TIMEOUT_SECONDS = 5,
    CHECKS_A_SECOND = 10,
    BUCKETS = 4 * COMMON_FLOWS,
};

struct hold {
    struct hold *next; // in its bucket, or among the free ones
    u32 flow;
    u32 ticket; // a generation above the core, above the hold's index; 0 while free
    u32 weight;
    u32 term;
    u16 port;
    u64 deadline;
    struct packet_queue packets;
};

struct holds {
    struct hold each[MAX_FLOWS], *buckets[BUCKETS], *free;
    u32 generation, checked_term;
    u64 next_check;
};

// Of all cores together.
struct usage {
    u32 total, by_port[P4_PORT_LIMIT];
} __attribute__((aligned(CACHE_LINE)));

P4_PER_THREAD unsigned miss_queue_flows;
P4_PER_THREAD u16 miss_queue_flows_by_port[P4_PORT_LIMIT];
bool miss_queue_in_lockstep;

static struct holds *holds_by_core[MOST_CORES];
static struct usage flows, weights;
static bool enabled;
static u32 term; // a term ends whenever a primary comes or goes
static u64 paused_time;

void miss_queue_init(bool lockstep) {
    miss_queue_in_lockstep = lockstep;
    FOR_EACH_CORE(core) {
        struct holds *holds = holds_by_core[core] = map_on_node(sizeof *holds, core_nodes[core]);
        if (!holds)
            fatal("out of memory for the miss queue");
        for (struct hold *hold = holds->each; hold < holds->each + MAX_FLOWS; hold++) {
            hold->next = holds->free;
            holds->free = hold;
        }
    }
}

unsigned miss_queue_core_of(u32 ticket) {
    return ticket / MAX_FLOWS % core_count;
}

static void give_back(struct usage *usage, u16 port, u32 amount) {
    P4_ADD_SHARED(usage->total, -amount);
    P4_ADD_SHARED(usage->by_port[port], -amount);
}

static bool take_share(struct usage *usage, u32 common, u16 port, u32 amount) {
    // A flood that is being refused then only reads.
    if (!is_within_share(common, P4_PEEK(usage->total) + amount, P4_PEEK(usage->by_port[port]) + amount))
        return false;
    if (is_within_share(common, P4_ADD_SHARED(usage->total, amount), P4_ADD_SHARED(usage->by_port[port], amount)))
        return true;
    give_back(usage, port, amount);
    return false;
}

void miss_queue_enable(bool on) {
    P4_PUBLISH(enabled, on);
    P4_PUBLISH(term, term + 1);
}

bool miss_queue_is_enabled(void) {
    return P4_ACQUIRE(enabled);
}

u64 miss_queue_paused_time(void) {
    return paused_time;
}

static struct hold **link_to(u32 flow, u16 port) {
    struct hold **link = &holds_by_core[this_core]->buckets[flow % BUCKETS];
    while (*link && ((*link)->flow != flow || (*link)->port != port))
        link = &(*link)->next;
    return link;
}

static void append(struct hold *hold, struct packet *packet) {
    u32 weight = buffer_is_large(packet->frame) ? LARGE_FRAME_WEIGHT : 1;
    if (hold->weight + weight > MAX_HELD_FOR_ONE_FLOW || !take_share(&weights, COMMON_HELD, hold->port, weight)) {
        packet_drop(packet, DROP_MISS_QUEUE_FULL);
        return;
    }
    hold->weight += weight;
    packet_queue_add(&hold->packets, packet);
}

static u32 open_hold(struct hold **link, u32 flow, u16 port) {
    struct holds *holds = holds_by_core[this_core];
    struct hold *hold = holds->free;
    holds->free = hold->next;
    holds->generation = holds->generation % (UINT32_MAX / MAX_FLOWS / core_count - 1) + 1;
    *hold = (struct hold){
        .flow = flow,
        .port = port,
        .term = P4_ACQUIRE(term),
        .ticket = (holds->generation * core_count + this_core) * MAX_FLOWS + (hold - holds->each),
        .deadline = rte_get_timer_cycles() + TIMEOUT_SECONDS * rte_get_timer_hz(),
    };
    *link = hold;
    miss_queue_flows++;
    miss_queue_flows_by_port[port]++;
    return hold->ticket;
}

bool miss_queue_take(u32 flow, struct packet *packet, bool missed) {
    if (packet->ticket) // it is on its way to the controller already
        return false;
    p4_probes += missed ? PROBES_A_MISS : 0;
    u16 port = miss_queue_in_lockstep ? 0 : buffer_in_port(packet->frame);
    flow = miss_queue_in_lockstep ? 0 : flow;
    struct hold **link = link_to(flow, port);
    if (*link) {
        append(*link, packet);
        return true;
    }
    if (!missed || !miss_queue_is_enabled())
        return false;
    if (!take_share(&flows, COMMON_FLOWS, port, 1)) {
        packet_drop(packet, DROP_MISS_QUEUE_FULL);
        return true;
    }
    if (miss_queue_in_lockstep)
        paused_time = *buffer_capture_time(packet->frame);
    packet->ticket = open_hold(link, flow, port);
    return false;
}

struct packet_queue miss_queue_release(u32 ticket) {
    struct holds *holds = holds_by_core[this_core];
    struct hold *hold = &holds->each[ticket % MAX_FLOWS];
    if (!ticket || hold->ticket != ticket)
        return (struct packet_queue){0};
    *link_to(hold->flow, hold->port) = hold->next;
    give_back(&weights, hold->port, hold->weight);
    give_back(&flows, hold->port, 1);
    miss_queue_flows--;
    miss_queue_flows_by_port[hold->port]--;
    hold->ticket = 0;
    hold->next = holds->free;
    holds->free = hold;
    return hold->packets;
}

static void discard(u32 ticket, enum drop_reason reason) {
    for (struct packet_queue held = miss_queue_release(ticket); held.first;)
        packet_drop(packet_queue_take(&held), reason);
}

void miss_queue_abandon(u32 ticket) {
    discard(ticket, DROP_CPU_QUEUE_FULL);
}

void miss_queue_expire(void) {
    if (miss_queue_is_empty() || miss_queue_in_lockstep)
        return;
    u64 now = rte_get_timer_cycles();
    u32 current = P4_ACQUIRE(term);
    struct holds *holds = holds_by_core[this_core];
    if (now < holds->next_check && current == holds->checked_term)
        return;
    holds->checked_term = current;
    holds->next_check = now + rte_get_timer_hz() / CHECKS_A_SECOND;
    bool unanswered = !miss_queue_is_enabled();
    for (struct hold *hold = holds->each; hold < holds->each + MAX_FLOWS; hold++) {
        if (!hold->ticket)
            continue;
        if (unanswered || hold->term != current) // whoever had its ticket has gone, and these may well hit
            passes_resume(miss_queue_release(hold->ticket));
        else if (hold->deadline < now)
            discard(hold->ticket, DROP_MISS_TIMEOUT);
    }
    ports_flush();
}

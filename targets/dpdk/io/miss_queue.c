#include "miss_queue.h"

#include "buffer.h"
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
    u32 ticket; // a generation above the hold's index; 0 while free
    u32 weight;
    u32 term;
    u16 port;
    u64 deadline;
    struct packet_queue packets;
};

unsigned miss_queue_flows;
u16 miss_queue_flows_by_port[P4_PORT_LIMIT];
bool miss_queue_in_lockstep;

static struct hold holds[MAX_FLOWS], *buckets[BUCKETS], *free_holds;
static bool enabled;
static u32 term, checked_term; // a term ends whenever a primary comes or goes
static u32 generation, total_weight, weight_by_port[P4_PORT_LIMIT];
static u64 next_check, paused_time;

void miss_queue_init(bool lockstep) {
    miss_queue_in_lockstep = lockstep;
    for (unsigned i = 0; i < MAX_FLOWS; i++) {
        holds[i].next = free_holds;
        free_holds = &holds[i];
    }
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
    struct hold **link = &buckets[flow % BUCKETS];
    while (*link && ((*link)->flow != flow || (*link)->port != port))
        link = &(*link)->next;
    return link;
}

static void append(struct hold *hold, struct packet *packet) {
    u32 weight = buffer_is_large(packet->frame) ? LARGE_FRAME_WEIGHT : 1;
    if (hold->weight + weight > MAX_HELD_FOR_ONE_FLOW ||
        !is_within_share(COMMON_HELD, total_weight + weight, weight_by_port[hold->port] + weight)) {
        packet_drop(packet, DROP_MISS_QUEUE_FULL);
        return;
    }
    hold->weight += weight;
    total_weight += weight;
    weight_by_port[hold->port] += weight;
    packet_queue_add(&hold->packets, packet);
}

static u32 open_hold(struct hold **link, u32 flow, u16 port) {
    struct hold *hold = free_holds;
    free_holds = hold->next;
    generation = generation % (UINT32_MAX / MAX_FLOWS - 1) + 1;
    *hold = (struct hold){
        .flow = flow,
        .port = port,
        .term = P4_ACQUIRE(term),
        .ticket = generation * MAX_FLOWS + (hold - holds),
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
    if (!is_within_share(COMMON_FLOWS, miss_queue_flows + 1, miss_queue_flows_by_port[port] + 1)) {
        packet_drop(packet, DROP_MISS_QUEUE_FULL);
        return true;
    }
    if (miss_queue_in_lockstep)
        paused_time = *buffer_capture_time(packet->frame);
    packet->ticket = open_hold(link, flow, port);
    return false;
}

struct packet_queue miss_queue_release(u32 ticket) {
    struct hold *hold = &holds[ticket % MAX_FLOWS];
    if (!ticket || hold->ticket != ticket)
        return (struct packet_queue){0};
    *link_to(hold->flow, hold->port) = hold->next;
    total_weight -= hold->weight;
    weight_by_port[hold->port] -= hold->weight;
    miss_queue_flows--;
    miss_queue_flows_by_port[hold->port]--;
    hold->ticket = 0;
    hold->next = free_holds;
    free_holds = hold;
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
    if (now < next_check && current == checked_term)
        return;
    checked_term = current;
    next_check = now + rte_get_timer_hz() / CHECKS_A_SECOND;
    bool unanswered = !miss_queue_is_enabled();
    for (struct hold *hold = holds; hold < holds + MAX_FLOWS; hold++) {
        if (!hold->ticket)
            continue;
        if (unanswered || hold->term != current) // whoever had its ticket has gone, and these may well hit
            passes_resume(miss_queue_release(hold->ticket));
        else if (hold->deadline < now)
            discard(hold->ticket, DROP_MISS_TIMEOUT);
    }
    ports_flush();
}

#include "rx_queues.h"

// In percent. A core is crowded above the first, and a move must bring the busier of two cores down to the second.
enum { CROWDED = 60, WORTH_A_MOVE = 80 };

struct rx_queue *rx_queues[P4_PORT_LIMIT * MOST_QUEUES];
unsigned rx_queue_count;

static struct rx_queue storage[P4_PORT_LIMIT][MOST_QUEUES];

#define FOR_EACH_QUEUE(each)                                                                                           \
    for (struct rx_queue **at_ = rx_queues, *each; at_ < rx_queues + rx_queue_count && (each = *at_); at_++)

// A port with an `fd` keeps its place while its driver cannot receive.
static unsigned queues_of(const struct port *port) {
    return port && (port->driver->receive || port->fd >= 0) ? port->rx_queues : 0;
}

// The core that may read the queue, and has the least of `amounts`.
static unsigned best_core(const struct rx_queue *queue, const u64 amounts[]) {
    unsigned best = 0;
    FOR_EACH_CORE(core) {
        bool is_near = core_nodes[core] == queue->port->node, best_is_near = core_nodes[best] == queue->port->node;
        if (is_near > best_is_near || (is_near == best_is_near && amounts[core] < amounts[best]))
            best = core;
    }
    return best;
}

// One of the fullest core's that has a much emptier core to go to, or NULL.
static struct rx_queue *surplus(const u64 counts[]) {
    struct rx_queue *found = NULL;
    FOR_EACH_QUEUE(queue) {
        u64 count = counts[queue->wanted_core];
        if ((!found || count > counts[found->wanted_core]) && count > counts[best_core(queue, counts)] + 1)
            found = queue;
    }
    return found;
}

static void even_out(u64 counts[]) {
    for (struct rx_queue *queue; (queue = surplus(counts));) {
        unsigned best = best_core(queue, counts);
        counts[queue->wanted_core]--;
        counts[queue->wanted_core = best]++;
    }
}

void rx_queues_place(void) {
    u64 counts[MOST_CORES] = {0};
    FOR_EACH_QUEUE(queue) {
        if (queue->index < queues_of(ports_by_number[queue->port->number])) {
            counts[queue->wanted_core = queue->core]++;
        } else {
            queue->port = NULL;
            P4_POKE(queue->core, 0);
        }
    }
    rx_queue_count = 0;
    for (unsigned i = 0; i < port_count; i++) {
        for (unsigned index = 0; index < queues_of(ports[i]); index++) {
            struct rx_queue *queue = rx_queues[rx_queue_count++] = &storage[ports[i]->number][index];
            if (queue->port)
                continue;
            queue->port = ports[i];
            queue->index = index;
            queue->timed_until = 0;
            counts[queue->wanted_core = best_core(queue, counts)]++;
            P4_POKE(queue->core, queue->wanted_core);
        }
    }
    even_out(counts);
}

// Chooses the queue whose going helps the core most.
static void relieve(unsigned core, u64 loads[]) {
    struct rx_queue *chosen = NULL;
    u64 least_peak = loads[core] / 100 * WORTH_A_MOVE;
    FOR_EACH_QUEUE(queue) {
        if (P4_PEEK(queue->wanted_core) != core)
            continue;
        u64 left = loads[core] - queue->load, there = loads[best_core(queue, loads)] + queue->load;
        if ((left > there ? left : there) < least_peak) {
            least_peak = left > there ? left : there;
            chosen = queue;
        }
    }
    if (!chosen)
        return;
    unsigned target = best_core(chosen, loads);
    loads[core] -= chosen->load;
    loads[target] += chosen->load;
    P4_POKE(chosen->wanted_core, target);
}

bool rx_queues_balance(u64 nanoseconds) {
    u64 loads[MOST_CORES] = {0};
    FOR_EACH_QUEUE(queue) {
        queue->load = P4_PEEK(queue->busy_time) - queue->time_seen;
        queue->time_seen += queue->load;
        loads[P4_PEEK(queue->wanted_core)] += queue->load;
    }
    FOR_EACH_CORE(core) {
        if (loads[core] > nanoseconds / 100 * CROWDED)
            relieve(core, loads);
    }
    bool any = false;
    FOR_EACH_QUEUE(queue) {
        any |= P4_PEEK(queue->wanted_core) != P4_PEEK(queue->core);
    }
    return any;
}

unsigned rx_queues_home(u16 port) {
    return port < P4_PORT_LIMIT ? P4_PEEK(storage[port][0].core) : 0;
}

unsigned rx_queues_read_by(unsigned core, u16 port) {
    unsigned count = 0;
    for (unsigned index = 0; index < MOST_QUEUES && P4_PEEK(storage[port][index].port); index++)
        count += P4_PEEK(storage[port][index].core) == core;
    return count;
}

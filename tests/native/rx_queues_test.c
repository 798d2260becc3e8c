// Which core gets which receive queue, on a machine with two NUMA nodes.

#include "check.h"
#include "rx_queues.h"

enum { CORES = 4, PERIOD = 1000 };

struct port *ports_by_number[P4_PORT_LIMIT], *ports[P4_PORT_LIMIT];
unsigned port_count;

static bool receive(struct port *port P4_UNUSED, unsigned queue P4_UNUSED) {
    return false;
}

static void add(u16 number, unsigned queues, int node) {
    static const struct port_driver driver = {.receive = receive};
    static struct port storage[P4_PORT_LIMIT];
    storage[number] = (struct port){.driver = &driver, .number = number, .fd = -1, .rx_queues = queues, .node = node};
    ports_by_number[number] = ports[port_count++] = &storage[number];
    rx_queues_place();
}

static void withdraw(u16 number) {
    unsigned at = 0;
    while (ports[at]->number != number)
        at++;
    ports[at] = ports[--port_count];
    ports_by_number[number] = NULL;
    rx_queues_place();
}

static void withdraw_all(void) {
    while (port_count)
        withdraw(ports[0]->number);
    CHECK(rx_queue_count == 0);
}

// As the cores do. Returns how many moved.
static unsigned move(void) {
    unsigned moved = 0;
    for (unsigned i = 0; i < rx_queue_count; i++) {
        moved += rx_queues[i]->core != rx_queues[i]->wanted_core;
        rx_queues[i]->core = rx_queues[i]->wanted_core;
    }
    return moved;
}

static unsigned spread(void) {
    unsigned counts[CORES] = {0}, least = UINT32_MAX, most = 0;
    for (unsigned i = 0; i < rx_queue_count; i++)
        counts[rx_queues[i]->core]++;
    FOR_EACH_CORE(core) {
        least = counts[core] < least ? counts[core] : least;
        most = counts[core] > most ? counts[core] : most;
    }
    return most - least;
}

static void queues_stay_near_their_device(void) {
    add(1, 4, 1);
    CHECK(rx_queues_read_by(2, 1) == 2 && rx_queues_read_by(3, 1) == 2);
    add(2, 2, 7); // no core is there
    CHECK(rx_queues_read_by(0, 2) == 1 && rx_queues_read_by(1, 2) == 1);
    withdraw(2);
    CHECK(move() == 0);
    withdraw_all();
}

static void counts_stay_even_as_ports_come_and_go(void) {
    u64 seed = 1;
    for (unsigned step = 0; step < 5000; step++) {
        u16 number = 1 + next_random(&seed) % 12;
        if (ports_by_number[number]) {
            unsigned gone = ports_by_number[number]->rx_queues;
            withdraw(number);
            CHECK(move() <= gone);
        } else {
            add(number, next_random(&seed) % 4, ANY_NODE);
            CHECK(move() == 0);
        }
        CHECK(spread() <= 1);
    }
    withdraw_all();
}

// Each core divides its time among its queues that have work.
static unsigned run_period(u32 busy_ports) {
    unsigned sharing[CORES] = {0};
    for (unsigned i = 0; i < rx_queue_count; i++)
        sharing[rx_queues[i]->core] += busy_ports >> rx_queues[i]->port->number & 1;
    for (unsigned i = 0; i < rx_queue_count; i++)
        if (busy_ports >> rx_queues[i]->port->number & 1)
            rx_queues[i]->busy_time += PERIOD / sharing[rx_queues[i]->core];
    bool is_due = rx_queues_balance(PERIOD);
    unsigned moved = move();
    CHECK(is_due == (moved > 0));
    return moved;
}

static void busy_queues_part_and_then_stay(void) {
    for (u16 number = 0; number < 4 * CORES; number++)
        add(number, 1, ANY_NODE);
    u32 on_first_core = 0x1111, moves = 0;
    for (unsigned period = 0; period < 10; period++)
        moves += run_period(on_first_core);
    CHECK(moves == 3);
    CHECK((1 << rx_queues_home(0) | 1 << rx_queues_home(4) | 1 << rx_queues_home(8) | 1 << rx_queues_home(12)) == 0xf);
    for (unsigned period = 0; period < 10; period++) // with every core full, no move helps
        CHECK(run_period(on_first_core | 2) == 0);
}

int main(void) {
    core_count = CORES;
    core_nodes[2] = core_nodes[3] = 1;
    queues_stay_near_their_device();
    counts_stay_even_as_ports_come_and_go();
    busy_queues_part_and_then_stay();
    puts("passed");
    return 0;
}

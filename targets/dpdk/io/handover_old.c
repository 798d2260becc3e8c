// The old datapath's side of a handover. Whatever forwarding may change is read between two bursts, with all cores
// stopped.

#include "devices.h"
#include "extern_library.h"
#include "forwarder.h"
#include "handover.h"
#include "handover_wire.h"
#include "miss_queue.h"

#include <unistd.h>

enum { PATIENCE_SECONDS = 30, PATIENCE_IN_PAUSE_SECONDS = 2, DEVICE_PATIENCE_SECONDS = 120 };
enum { MOST_ROUNDS = 16, SMALL_ROUND_BYTES = 256 << 10 };

#define FOR_EACH_TRANSFER(each)                                                                                        \
    for (const struct p4_library_info *each = p4_compiled.libraries; each->name; each++)                               \
        if (each->hooks->transfer)

struct page {
    const struct library_transfer *transfer;
    size_t length;
    bool ends_round;
};

static int successor = -1;
static bool is_lost;      // then nothing more is sent, or waited for
static bool holds_misses; // it did, before the move
static u64 stopped_at;
static _Alignas(u64) u8 content[TRANSFER_PAGE_BYTES];

static void tell(struct handover_message message, const char *name, const void *bytes, int fd) {
    snprintf(message.name, sizeof message.name, "%s", name);
    is_lost = is_lost || !send_with_fd(successor, &message, sizeof message, bytes, message.length, fd);
}

static u64 answer(void) {
    u64 time = 0;
    is_lost = is_lost || !receive_with_fd(successor, &time, sizeof time, NULL);
    return time;
}

static u64 ask(enum handover_kind kind, unsigned patience_seconds) {
    handover_set_patience(successor, patience_seconds);
    tell((struct handover_message){.kind = kind}, "", NULL, -1);
    return answer();
}

static void save_page(void *context) {
    struct page *page = context;
    page->length = page->transfer->save(content, &page->ends_round);
}

static void call_here(forwarder_job *job, void *context) {
    job(context);
}

// Returns its bytes.
static size_t send_round(void (*call)(forwarder_job *, void *)) {
    size_t bytes = 0;
    FOR_EACH_TRANSFER(library) {
        for (struct page page = {.transfer = library->hooks->transfer}; !page.ends_round && !is_lost;) {
            call(save_page, &page);
            tell((struct handover_message){.kind = HANDOVER_PAGE, .length = page.length}, library->name, content, -1);
            bytes += page.length;
        }
    }
    return bytes;
}

// Until little is left, or packets change it about as fast as it is copied.
static void send_rounds(void) {
    handover_set_patience(successor, PATIENCE_SECONDS);
    size_t least = SIZE_MAX;
    for (unsigned round = 0, in_vain = 0; round < MOST_ROUNDS && in_vain < 3 && least > SMALL_ROUND_BYTES; round++) {
        size_t bytes = send_round(forwarder_call);
        in_vain += bytes > least - least / 8;
        least = bytes < least ? bytes : least;
    }
}

static void begin_saving(void *clock) {
    *(u64 *)clock = clock_now();
    FOR_EACH_TRANSFER(library) {
        library->hooks->transfer->begin_saving();
    }
}

static void end_saving(void *replaced) {
    FOR_EACH_TRANSFER(library) {
        library->hooks->transfer->end_saving(*(bool *)replaced);
    }
}

const char *handover_copy(int socket) {
    successor = socket;
    is_lost = false;
    holds_misses = miss_queue_is_enabled();
    u64 clock;
    forwarder_call(begin_saving, &clock);
    handover_set_patience(successor, PATIENCE_SECONDS);
    struct handover_message hello = {.kind = HANDOVER_HELLO, .length = sizeof clock, .number = HANDOVER_VERSION};
    tell(hello, "", &clock, -1);
    answer();
    send_rounds();
    return is_lost ? "it did not take the connections" : NULL;
}

static bool is_zero(const u8 *bytes, size_t length) {
    return !bytes[0] && memcmp(bytes, bytes + 1, length - 1) == 0;
}

static void send_cells(struct handover_message message, const char *name, const u8 *cells, u32 size, u32 cell_bytes) {
    for (u32 most = TRANSFER_PAGE_BYTES / cell_bytes; message.number < size; message.number += most) {
        const u8 *first = cells + message.number * cell_bytes;
        message.length = (size - message.number < most ? size - message.number : most) * cell_bytes;
        if (!is_zero(first, message.length))
            tell(message, name, first, -1);
    }
}

// The pause.
static void give_up_ports(void *started_at) {
    stopped_at = handover_time();
    send_round(call_here);
    for (unsigned i = 0; i < p4_compiled.register_count; i++) {
        const struct p4_register_info *array = &p4_compiled.registers[i];
        struct handover_message message = {.kind = HANDOVER_REGISTER, .bits = array->bits};
        if (!libraries_own_register(array))
            send_cells(message, array->name, array->cells, array->size, array->cell_bytes);
    }
    *(u64 *)started_at = ask(HANDOVER_GO, PATIENCE_IN_PAUSE_SECONDS);
    forwarder_read_ports(is_lost);
}

// What waits there goes to the controller instead, which will answer to the successor.
static void empty_miss_queue(void *unused P4_UNUSED) {
    miss_queue_enable(false);
    miss_queue_expire();
    ports_settle();
}

// Freeing a large table takes this process tens of milliseconds as it ends, which must not be on a forwarding CPU.
static void leave_cpus(void *others) {
    forwarder_move_to(others);
}

static void send_socket(u16 number, int fd) {
    tell((struct handover_message){.kind = HANDOVER_SOCKET, .number = number}, "", NULL, fd);
}

const char *handover_move(struct handover_pauses *pauses) {
    if (successor < 0)
        return "nothing was copied to it";
    devices_share(send_socket); // only now, since ports may come and go during the copy
    send_rounds();
    if (is_lost)
        return "it did not take the connections";
    forwarder_call_each(empty_miss_queue, NULL);
    u64 released_at = handover_time(), started_at = 0;
    bool is_faulty[P4_PORT_LIMIT] = {0}, has_devices = devices_release(is_faulty);
    if (has_devices) {
        handover_set_patience(successor, DEVICE_PATIENCE_SECONDS);
        tell((struct handover_message){.kind = HANDOVER_DEVICES, .length = sizeof is_faulty}, "", is_faulty, -1);
        answer();
        if (is_lost)
            return "it did not open the DPDK devices";
        send_rounds();
    }
    ask(HANDOVER_HOLD, PATIENCE_SECONDS);
    handover_set_patience(successor, PATIENCE_IN_PAUSE_SECONDS);
    if (!is_lost)
        forwarder_call(give_up_ports, &started_at);
    if (is_lost)
        return "it did not take the ports";
    *pauses = (struct handover_pauses){started_at - stopped_at, has_devices ? started_at - released_at : 0};

    cpu_set_t others;
    if (sched_getaffinity(0, sizeof others, &others) == 0)
        forwarder_call(leave_cpus, &others);
    forwarder_call(end_saving, &(bool){true});
    for (unsigned i = 0; i < p4_compiled.counter_count; i++) {
        const struct p4_counter_info *array = &p4_compiled.counters[i];
        struct handover_message message = {.kind = HANDOVER_COUNTER};
        FOR_EACH_CORE(core) {
            send_cells(message, array->name, (const u8 *)array->cells[core], array->size, sizeof **array->cells);
        }
    }
    ask(HANDOVER_DONE, PATIENCE_IN_PAUSE_SECONDS);
    return is_lost ? "it stopped as it began to forward" : NULL;
}

static void read_ports_again(void *unused P4_UNUSED) {
    forwarder_take_cpus();
    forwarder_read_ports(true);
}

void handover_resume(void) {
    if (successor < 0)
        return;
    close(successor);
    successor = -1;
    miss_queue_enable(holds_misses);
    forwarder_call(read_ports_again, NULL);
    forwarder_call(end_saving, &(bool){false});
    devices_take(NULL);
}

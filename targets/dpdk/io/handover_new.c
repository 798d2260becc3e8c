// The new datapath's side of a handover. Any fault ends the process, and the old one then carries on.

#include "devices.h"
#include "extern_library.h"
#include "fatal.h"
#include "forwarder.h"
#include "handover.h"
#include "handover_wire.h"

static struct handover_message message;
static _Alignas(u64) u8 content[TRANSFER_PAGE_BYTES];
static bool is_held; // forwarding stays paused from HOLD to GO, which saves waking it for each message

static void take_clock(void) {
    if (message.number != HANDOVER_VERSION)
        fatal("it knows version %d of the handover, and the running datapath version %lu; restart the switch instead",
              HANDOVER_VERSION, message.number);
    u64 nanoseconds;
    memcpy(&nanoseconds, content, sizeof nanoseconds);
    clock_skip_to(nanoseconds);
}

static void take_socket(int fd) {
    if (fd < 0)
        fatal("it did not get the socket of port %lu; raise the limit on open files", message.number);
    const char *fault = devices_adopt(message.number, fd);
    if (fault)
        fatal("%s", fault);
}

static void take_devices(void) {
    bool is_faulty[P4_PORT_LIMIT];
    for (unsigned number = 0; number < P4_PORT_LIMIT; number++)
        is_faulty[number] = number < message.length && content[number];
    const char *fault = devices_take(is_faulty);
    if (fault)
        fatal("%s", fault);
}

// The state of a library that the new program no longer uses is left behind.
static void take_page(void) {
    for (const struct p4_library_info *library = p4_compiled.libraries; library->name; library++) {
        const struct library_transfer *transfer = library->hooks->transfer;
        const char *fault =
            transfer && !strcmp(library->name, message.name) ? transfer->load(content, message.length) : NULL;
        if (fault)
            fatal("%s", fault);
    }
}

// How many of the message's cells an array of this size has.
static u32 cells_within(u32 size, u32 cell_bytes) {
    u32 room = message.number < size ? size - message.number : 0;
    return message.length / cell_bytes < room ? message.length / cell_bytes : room;
}

static void take_register(void) {
    for (unsigned i = 0; i < p4_compiled.register_count; i++) {
        const struct p4_register_info *array = &p4_compiled.registers[i];
        u32 count = cells_within(array->size, array->cell_bytes);
        if (!strcmp(array->name, message.name) && array->bits == message.bits && count)
            memcpy((u8 *)array->cells + message.number * array->cell_bytes, content, count * array->cell_bytes);
    }
}

static void add_counts(void *unused P4_UNUSED) {
    const struct p4_counter *counts = (const struct p4_counter *)content;
    for (unsigned i = 0; i < p4_compiled.counter_count; i++) {
        const struct p4_counter_info *array = &p4_compiled.counters[i];
        u32 count = strcmp(array->name, message.name) ? 0 : cells_within(array->size, sizeof *counts);
        for (u32 cell = 0; cell < count; cell++) {
            P4_ADD(array->cells[this_core][message.number + cell].packets, counts[cell].packets);
            P4_ADD(array->cells[this_core][message.number + cell].bytes, counts[cell].bytes);
        }
    }
}

static void while_paused(void (*step)(void)) {
    if (!is_held)
        forwarder_pause();
    step();
    if (!is_held)
        forwarder_resume();
}

static void begin_forwarding(void *time) {
    forwarder_read_ports(true);
    forwarder_take_cpus();
    *(u64 *)time = handover_time();
}

static u64 go(void) {
    for (const struct p4_library_info *library = p4_compiled.libraries; library->name; library++)
        if (library->hooks->transfer)
            library->hooks->transfer->end_loading();
    is_held = false;
    forwarder_resume();
    u64 time;
    forwarder_call(begin_forwarding, &time);
    return time;
}

bool handover_receive(int predecessor) {
    int fd = -1;
    if (!receive_with_fd(predecessor, &message, sizeof message, &fd) || message.length > sizeof content ||
        !receive_with_fd(predecessor, content, message.length, NULL))
        fatal("the running datapath broke off the handover");
    message.name[sizeof message.name - 1] = '\0';
    u64 time = 0;
    switch (message.kind) {
    case HANDOVER_SOCKET:
        take_socket(fd);
        return true;
    case HANDOVER_PAGE:
        while_paused(take_page);
        return true;
    case HANDOVER_REGISTER:
        while_paused(take_register);
        return true;
    case HANDOVER_COUNTER:
        forwarder_call(add_counts, NULL);
        return true;
    case HANDOVER_HELLO:
        while_paused(take_clock);
        break;
    case HANDOVER_DEVICES:
        take_devices();
        break;
    case HANDOVER_HOLD:
        forwarder_pause();
        is_held = true;
        break;
    case HANDOVER_GO:
        time = go();
        break;
    case HANDOVER_DONE:
        devices_arrive();
        break;
    default:
        fatal("it does not know message %u of the handover; restart the switch instead", message.kind);
    }
    send_with_fd(predecessor, &time, sizeof time, NULL, 0, -1);
    return message.kind != HANDOVER_DONE;
}

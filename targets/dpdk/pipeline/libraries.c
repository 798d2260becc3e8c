#include "extern_library.h"
#include "fatal.h"
#include "library_transfer.h"
#include "port.h"

enum { TEND_NANOSECONDS = 1000000 };

#define FOR_EACH_LIBRARY(each) for (const struct p4_library_info *each = p4_compiled.libraries; each->name; each++)

static void check_for_several_cores(void) {
    FOR_EACH_LIBRARY(library) {
        if (!library->hooks->is_for_several_cores)
            fatal("the extern library %s is written for one core; give --cores one CPU", library->name);
    }
    for (const struct p4_register_info *array = p4_compiled.registers;
         array < p4_compiled.registers + p4_compiled.register_count; array++)
        if (array->is_unguarded && !libraries_own_register(array))
            fatal("the register %s is used among a library's externs, where it cannot be shared; give --cores one CPU",
                  array->name);
}

bool libraries_own_register(const struct p4_register_info *array) {
    FOR_EACH_LIBRARY(library) {
        const char *own = library->hooks->transfer ? library->hooks->transfer->own_register : NULL;
        if (own && strcmp(own, array->name) == 0)
            return true;
    }
    return false;
}

void libraries_start(void) {
    if (has_several_cores())
        check_for_several_cores();
    FOR_EACH_LIBRARY(library) {
        if (library->hooks->start)
            library->hooks->start();
    }
}

bool libraries_tend(void) {
    static struct { u64 time; } __attribute__((aligned(CACHE_LINE))) next;
    u64 due = P4_PEEK(next.time);
    if (clock_now() < due || !__sync_bool_compare_and_swap(&next.time, due, clock_now() + TEND_NANOSECONDS))
        return false;
    FOR_EACH_LIBRARY(library) {
        if (library->hooks->tend)
            library->hooks->tend();
    }
    bool sent = passes_run_waiting();
    ports_flush();
    return sent;
}

void libraries_reset(void) {
    FOR_EACH_LIBRARY(library) {
        if (library->hooks->reset)
            library->hooks->reset();
    }
}

bool libraries_command(const char *name, const u8 *request, size_t length, u8 *reply, size_t *reply_length) {
    FOR_EACH_LIBRARY(library) {
        if (library->hooks->command && strcmp(library->name, name) == 0) {
            *reply_length = library->hooks->command(request, length, reply);
            return true;
        }
    }
    return false;
}

const struct p4_register_info *extern_register(const char *name) {
    for (unsigned i = 0; i < p4_compiled.register_count; i++)
        if (strcmp(p4_compiled.registers[i].name, name) == 0)
            return &p4_compiled.registers[i];
    fatal("an extern library needs the register '%s', which the P4 program lacks", name);
}

const struct p4_counter_info *extern_counter(const char *name) {
    for (unsigned i = 0; i < p4_compiled.counter_count; i++)
        if (strcmp(p4_compiled.counters[i].name, name) == 0)
            return &p4_compiled.counters[i];
    fatal("an extern library needs the counter '%s', which the P4 program lacks", name);
}

#include "devices.h"

#include "forwarder.h"
#include "frame_stream.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CALLS_BETWEEN_TRIES = 32 };

struct kind {
    const char *prefix;
    device_opener *open;
    device_adopter *adopt;
    bool is_exclusive;
    bool may_repeat; // several ports may have the same text
};

static const struct kind kinds[] = {
    {"dpdk:", port_open_dpdk, .is_exclusive = true},
    {"vhost:", port_open_vhost_server, .is_exclusive = true},
    {"vhost-client:", port_open_vhost_client, .is_exclusive = true},
    {"queue:", port_open_queue, .may_repeat = true},
    {"tap:", port_open_tap, .adopt = port_adopt_tap},
    {"loop:", port_open_loop, .may_repeat = true},
    {"", port_open_linux, .adopt = port_adopt_linux},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool awaits_handover;

const char *device_fault(const char *format, ...) {
    static __thread char message[2 * LONGEST_DEVICE_TEXT];
    char made[sizeof message]; // an argument may be the last message
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made, sizeof made, format, arguments);
    va_end(arguments);
    return strcpy(message, made);
}

void devices_note_change(void) {
    for (unsigned i = 0; i < port_count; i++)
        if (ports[i]->driver->settle)
            ports[i]->driver->settle(ports[i]);
    forwarder_note_ports();
}

static const struct kind *kind_of(const char *text) {
    const struct kind *kind = kinds;
    while (strncmp(text, kind->prefix, strlen(kind->prefix)))
        kind++;
    return kind;
}

// The same port, with no device and nothing counted.
static struct port likeness(const struct port *port) {
    return (struct port){.driver = &port_away,
                         .name = port->name,
                         .number = port->number,
                         .label = port->label,
                         .fd = -1,
                         .rx_queues = 1,
                         .tx_queues = 1,
                         .node = ANY_NODE};
}

static const char *open_device(struct port *port, enum opening opening) {
    const struct kind *kind = kind_of(port->name);
    const char *fault = NULL;
    for (unsigned i = 0; i < port_count && !kind->may_repeat; i++)
        if (ports[i]->number != port->number && !ports[i]->fault && strcmp(ports[i]->name, port->name) == 0)
            fault = device_fault("'%s' is already in use as port %u", port->name, ports[i]->label);
    fault = fault ?: kind->open(port, port->name + strlen(kind->prefix), opening);
    if (fault) {
        *port = likeness(port);
        port->fault = strdup(fault);
    }
    return fault;
}

static const char *refusal_to_add(u32 number, u32 label, const char *text) {
    if (number >= P4_CPU_PORT)
        return device_fault("datapath port %u is reserved or too high; use one below %d", number, P4_CPU_PORT);
    if (ports_by_number[number])
        return device_fault("datapath port %u is already in use, for '%s'", number, ports_by_number[number]->name);
    if (strlen(text) > LONGEST_DEVICE_TEXT)
        return device_fault("its device is longer than %d bytes", LONGEST_DEVICE_TEXT);
    for (unsigned i = 0; i < port_count; i++) {
        if (ports[i]->label == label)
            return device_fault("its label is already in use, for '%s'", ports[i]->name);
    }
    return NULL;
}

static void free_texts(const struct port *port) {
    free(port->name);
    free(port->fault);
}

static const char *add(u32 number, u32 label, const char *text, enum opening opening) {
    const char *fault = refusal_to_add(number, label, text);
    if (fault)
        return fault;
    const struct kind *kind = kind_of(text);
    struct port port = likeness(&(struct port){.name = strdup(text), .number = number, .label = label});
    if (!port.name)
        return "out of memory";
    if (!*text)
        frame_stream_attach(&port);
    else if (!awaits_handover || !(kind->adopt || kind->is_exclusive))
        fault = open_device(&port, opening);
    if (fault && opening == OPEN_NOW) {
        free_texts(&port);
        return fault;
    }
    forwarder_pause();
    port_insert(&port);
    devices_note_change();
    forwarder_resume();
    return NULL;
}

const char *devices_add(u32 number, u32 label, const char *text, enum opening opening) {
    pthread_mutex_lock(&lock);
    const char *fault = add(number, label, text, opening);
    pthread_mutex_unlock(&lock);
    return fault;
}

static void close_device(struct port *port) {
    if (port->driver->close)
        port->driver->close(port);
}

static const char *remove_port(u32 number) {
    struct port *port = number < P4_PORT_LIMIT ? ports_by_number[number] : NULL;
    if (!port)
        return device_fault("there is no datapath port %u", number);
    if (!*port->name)
        return device_fault("datapath port %u belongs to a replay", number);
    forwarder_pause();
    if (port->driver->drain)
        port->driver->drain(port);
    port_withdraw(port);
    devices_note_change();
    forwarder_resume();
    port_count_as_removed(port);
    if (port->driver->destroy)
        port->driver->destroy(port);
    close_device(port);
    free_texts(port);
    return NULL;
}

const char *devices_remove(u32 number) {
    pthread_mutex_lock(&lock);
    const char *fault = remove_port(number);
    pthread_mutex_unlock(&lock);
    return fault;
}

void devices_close(void) {
    for (unsigned i = 0; i < port_count; i++)
        close_device(ports[i]);
}

void devices_await_handover(void) {
    awaits_handover = true;
}

// Afterwards `other` has the device that the port had.
static void exchange(struct port *port, struct port *other) {
    forwarder_pause();
    port_exchange_device(port, other);
    devices_note_change();
    forwarder_resume();
}

void devices_share(void (*show)(u16 number, int fd)) {
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < port_count; i++)
        if (kind_of(ports[i]->name)->adopt && ports[i]->fd >= 0)
            show(ports[i]->number, ports[i]->fd);
    pthread_mutex_unlock(&lock);
}

const char *devices_adopt(u32 number, int fd) {
    pthread_mutex_lock(&lock);
    struct port *port = number < P4_PORT_LIMIT ? ports_by_number[number] : NULL;
    device_adopter *adopt = port ? kind_of(port->name)->adopt : NULL;
    if (adopt) {
        struct port adopted = likeness(port);
        adopted.fd = fd;
        adopt(&adopted);
        exchange(port, &adopted);
    }
    pthread_mutex_unlock(&lock);
    return adopt ? NULL : device_fault("it has no interface as datapath port %u", number);
}

bool devices_release(bool is_faulty[P4_PORT_LIMIT]) {
    bool any = false;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < port_count; i++) {
        if (!kind_of(ports[i]->name)->is_exclusive)
            continue;
        any = true;
        struct port released = likeness(ports[i]);
        exchange(ports[i], &released);
        is_faulty[released.number] = released.fault;
        close_device(&released);
        free(released.fault);
    }
    pthread_mutex_unlock(&lock);
    return any;
}

const char *devices_take(const bool is_faulty[P4_PORT_LIMIT]) {
    const char *fault = NULL;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < port_count && !fault; i++) {
        if (ports[i]->driver != &port_away || ports[i]->fault || (is_faulty && !kind_of(ports[i]->name)->is_exclusive))
            continue;
        struct port opened = likeness(ports[i]);
        if (open_device(&opened, OPEN_AGAIN) && is_faulty && !is_faulty[opened.number])
            fault = device_fault("port %u: %s", opened.label, opened.fault);
        exchange(ports[i], &opened);
        free(opened.fault);
    }
    pthread_mutex_unlock(&lock);
    return fault;
}

void devices_arrive(void) {
    P4_PUBLISH(awaits_handover, false);
    devices_take(NULL);
}

void devices_retry(void) {
    static unsigned calls; // since there has been a fault
    bool any = false,
         is_due = calls % MOST_CALLS_BETWEEN_TRIES == 0 || (calls < MOST_CALLS_BETWEEN_TRIES && !(calls & (calls - 1)));
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < port_count; i++) {
        any |= ports[i]->fault != NULL;
        if (!ports[i]->fault || !is_due)
            continue;
        struct port opened = likeness(ports[i]);
        if (!open_device(&opened, OPEN_AGAIN))
            exchange(ports[i], &opened);
        free(opened.fault);
    }
    pthread_mutex_unlock(&lock);
    calls = any ? calls + 1 : 0;
}

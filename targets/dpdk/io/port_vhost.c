// A vhost-user port. DPDK's library speaks the protocol and maps the guest's memory; virtqueue.c moves the frames,
// since the library's own bursts lose part of the offload header, hide a guest's faults, and copy large frames twice.
//
// A message may unmap what the cores use, so they are kept off the guest from before it until after it.

#include "buffer.h"
#include "devices.h"
#include "pauses.h"
#include "rcu.h"
#include "virtqueue.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { NO_DEVICE = -1, PATH_BYTES = sizeof((struct sockaddr_un){0}).sun_path };
// Of the protocol's requests.
enum { RESET_OWNER = 4, SET_MEM_TABLE = 5, SET_VRING_ENABLE = 18 };
enum { GET_FEATURES = 1, GET_PROTOCOL_FEATURES = 15, GET_QUEUE_NUM = 17, GET_STATUS = 40 };

#define BIT(number) (1ull << (number))
#define UNWANTED_FEATURES                                                                                              \
    (BIT(VIRTIO_F_RING_PACKED) | BIT(VIRTIO_NET_F_HOST_UFO) | BIT(VIRTIO_NET_F_GUEST_UFO) | BIT(VIRTIO_NET_F_GSO))

struct message {
    u32 request, flags, size;
    struct vhost_vring_state state; // for SET_VRING_ENABLE
};

struct shape {
    unsigned rx_queues, tx_queues, offloads;
    int node;
};

struct endpoint {
    char path[PATH_BYTES];
    int device; // the connection whose guest is running
    u32 mtu;
    struct shape shape;   // changed only in a pause
    struct guest *in_use; // &guest, or NULL
    struct guest guest;
};

// A server may have several connections, of which only one runs.
struct connection {
    struct endpoint *endpoint;
    bool has_memory;
    bool is_ready[2 * MOST_QUEUES];
};

static const struct shape no_guest = {.tx_queues = 1, .node = ANY_NODE};
static struct connection connections[RTE_MAX_VHOST_DEVICE];
static struct endpoint *endpoints[P4_PORT_LIMIT];
static pthread_mutex_t endpoints_lock = PTHREAD_MUTEX_INITIALIZER;

static bool receive(struct port *port, unsigned queue) {
    struct guest *guest = P4_ACQUIRE(((struct endpoint *)port->state)->in_use);
    return guest && virtqueue_receive(guest, &guest->from[queue], port);
}

static unsigned transmit(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count) {
    struct guest *guest = P4_ACQUIRE(((struct endpoint *)port->state)->in_use);
    if (P4_UNLIKELY(!guest || !guest->to_count))
        return port_away.transmit(port, queue, frames, count);
    return virtqueue_transmit(guest, &guest->to[queue], frames, count);
}

static void settle(struct port *port) {
    const struct shape *shape = &((const struct endpoint *)port->state)->shape;
    port->rx_queues = shape->rx_queues;
    port->tx_queues = shape->tx_queues;
    port->offloads = shape->offloads;
    port->node = shape->node;
}

static void reshape(struct endpoint *endpoint, struct shape shape) {
    if (memcmp(&shape, &endpoint->shape, sizeof shape) == 0)
        return;
    forwarder_pause();
    endpoint->shape = shape;
    devices_note_change();
    forwarder_resume();
}

static void save_positions(int device, const struct virtqueue *queues, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        rte_vhost_set_vring_base(device, queues[i].number, queues[i].next, queues[i].next);
}

static void let_go(struct endpoint *endpoint) {
    struct guest *guest = endpoint->in_use;
    if (!guest)
        return;
    P4_PUBLISH(endpoint->in_use, NULL);
    rcu_await_readers();
    save_positions(guest->device, guest->from, guest->from_count);
    save_positions(guest->device, guest->to, guest->to_count);
    free(guest->memory);
}

static void add_queue(struct guest *guest, u16 number) {
    struct rte_vhost_vring ring;
    u16 next, last_used;
    if (rte_vhost_get_vhost_vring(guest->device, number, &ring) ||
        rte_vhost_get_vring_base(guest->device, number, &next, &last_used))
        return;
    struct virtqueue queue = {ring.desc, ring.avail, ring.used, ring.size, next, number, ring.callfd};
    if (virtqueue_start(guest, &queue))
        *(number % 2 ? &guest->from[guest->from_count++] : &guest->to[guest->to_count++]) = queue;
}

static unsigned offloads_of(const struct guest *guest) {
    if (!guest_has(guest, VIRTIO_NET_F_GUEST_CSUM))
        return 0;
    return OFFLOAD_CHECKSUM | guest_has(guest, VIRTIO_NET_F_GUEST_TSO4) * OFFLOAD_TCP4 |
           guest_has(guest, VIRTIO_NET_F_GUEST_TSO6) * OFFLOAD_TCP6 |
           guest_has(guest, VIRTIO_NET_F_GUEST_ECN) * OFFLOAD_ECN;
}

static void take_up(int device) {
    const struct connection *connection = &connections[device];
    struct endpoint *endpoint = connection->endpoint;
    if (endpoint->device != device)
        return;
    let_go(endpoint);
    struct guest *guest = &endpoint->guest;
    *guest = (struct guest){.device = device};
    if (!connection->has_memory || rte_vhost_get_negotiated_features(device, &guest->features) ||
        rte_vhost_get_mem_table(device, &guest->memory))
        return reshape(endpoint, no_guest);
    bool counts_buffers = guest_has(guest, VIRTIO_F_VERSION_1) || guest_has(guest, VIRTIO_NET_F_MRG_RXBUF);
    guest->header_bytes = counts_buffers ? sizeof(struct virtio_net_hdr_mrg_rxbuf) : sizeof(struct virtio_net_hdr);
    for (u16 number = 0; number < RTE_DIM(connection->is_ready); number++)
        if (connection->is_ready[number])
            add_queue(guest, number);
    u16 mtu;
    P4_PUBLISH(endpoint->mtu, rte_vhost_get_mtu(device, &mtu) ? 0 : mtu);
    reshape(endpoint, (struct shape){guest->from_count, guest->to_count ?: 1, offloads_of(guest),
                                     rte_vhost_get_numa_node(device)});
    P4_PUBLISH(endpoint->in_use, guest);
}

static bool is_question(u32 request) {
    return request == GET_FEATURES || request == GET_PROTOCOL_FEATURES || request == GET_QUEUE_NUM ||
           request == GET_STATUS;
}

static enum rte_vhost_msg_result before_message(int device, void *content) {
    const struct message *message = content;
    struct connection *connection = &connections[device];
    if (connection->endpoint->device == device && !is_question(message->request))
        let_go(connection->endpoint);
    if (message->request == SET_MEM_TABLE || message->request == RESET_OWNER)
        connection->has_memory = false;
    // The library tells of this only after it has answered.
    if (message->request == SET_VRING_ENABLE && !message->state.num &&
        message->state.index < RTE_DIM(connection->is_ready))
        connection->is_ready[message->state.index] = false;
    return RTE_VHOST_MSG_RESULT_NOT_HANDLED;
}

// Not called after one that failed.
static enum rte_vhost_msg_result after_message(int device, void *content) {
    u32 request = ((const struct message *)content)->request;
    connections[device].has_memory |= request == SET_MEM_TABLE;
    if (!is_question(request))
        take_up(device);
    return RTE_VHOST_MSG_RESULT_NOT_HANDLED;
}

static int queue_changed(int device, u16 number, int is_ready) {
    struct connection *connection = &connections[device];
    if (number < RTE_DIM(connection->is_ready) && connection->is_ready[number] != !!is_ready) {
        connection->is_ready[number] = is_ready;
        take_up(device);
    }
    return 0;
}

static int guest_started(int device) {
    struct endpoint *endpoint = connections[device].endpoint;
    if (endpoint->device != NO_DEVICE)
        return -1;
    P4_PUBLISH(endpoint->device, device);
    take_up(device);
    return 0;
}

static void guest_stopped(int device) {
    struct endpoint *endpoint = connections[device].endpoint;
    let_go(endpoint);
    reshape(endpoint, no_guest);
    P4_PUBLISH(endpoint->device, NO_DEVICE);
}

static struct endpoint *endpoint_at(const char *path) {
    struct endpoint *found = NULL;
    pthread_mutex_lock(&endpoints_lock);
    for (unsigned number = 0; number < P4_PORT_LIMIT; number++)
        if (endpoints[number] && strcmp(endpoints[number]->path, path) == 0)
            found = endpoints[number];
    pthread_mutex_unlock(&endpoints_lock);
    return found;
}

static void list_endpoint(u16 number, struct endpoint *endpoint) {
    pthread_mutex_lock(&endpoints_lock);
    endpoints[number] = endpoint;
    pthread_mutex_unlock(&endpoints_lock);
}

static int connected(int device) {
    static const struct rte_vhost_user_extern_ops around_messages = {before_message, after_message};
    char path[PATH_BYTES] = "";
    rte_vhost_get_ifname(device, path, sizeof path);
    connections[device] = (struct connection){.endpoint = endpoint_at(path)};
    return connections[device].endpoint ? rte_vhost_extern_callback_register(device, &around_messages, NULL) : -1;
}

static void describe(struct port *port, struct port_status *status) {
    struct endpoint *endpoint = port->state;
    status->link_up = P4_PEEK(endpoint->device) != NO_DEVICE;
    status->mtu = status->link_up ? P4_PEEK(endpoint->mtu) : 0;
}

static void close_endpoint(struct port *port) {
    struct endpoint *endpoint = port->state;
    rte_vhost_driver_unregister(endpoint->path);
    list_endpoint(port->number, NULL);
    free(endpoint);
}

static bool configure(const char *path) {
    static const struct rte_vhost_device_ops events = {.new_connection = connected,
                                                       .new_device = guest_started,
                                                       .destroy_device = guest_stopped,
                                                       .vring_state_changed = queue_changed};
    u64 protocol_features;
    return rte_vhost_driver_disable_features(path, UNWANTED_FEATURES) == 0 &&
           rte_vhost_driver_get_protocol_features(path, &protocol_features) == 0 &&
           rte_vhost_driver_set_protocol_features(path, protocol_features & ~BIT(VHOST_USER_PROTOCOL_F_RARP)) == 0 &&
           rte_vhost_driver_callback_register(path, &events) == 0;
}

// Removes a socket that a dead process left. If there is no fault, the path can then be bound.
static const char *make_way(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat file;
    strcpy(address.sun_path, path);
    if (lstat(path, &file) == 0 && !S_ISSOCK(file.st_mode))
        return device_fault("'%s' exists and is not a socket; give another path", path);
    // A datagram socket learns whether one listens, and does not disturb it.
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (connect(probe, (struct sockaddr *)&address, sizeof address) && errno == ECONNREFUSED)
        unlink(path);
    int error = bind(probe, (struct sockaddr *)&address, sizeof address) ? errno : unlink(path);
    close(probe);
    if (error == EADDRINUSE)
        return device_fault("the socket '%s' is already in use by another process", path);
    return error ? device_fault("cannot make the socket '%s': %s", path, strerror(error)) : NULL;
}

static const char *open_endpoint(struct port *port, const char *path, u64 flags) {
    static const struct port_driver driver = {
        .receive = receive, .transmit = transmit, .settle = settle, .describe = describe, .close = close_endpoint};
    if (!*path || strlen(path) >= PATH_BYTES)
        return device_fault("the path of a vhost-user socket needs 1 to %d bytes", PATH_BYTES - 1);
    if (endpoint_at(path))
        return device_fault("the socket '%s' is already in use by another port", path);
    const char *fault = flags & RTE_VHOST_USER_CLIENT ? NULL : make_way(path);
    if (fault)
        return fault;
    struct endpoint *endpoint = port->state = aligned_alloc(CACHE_LINE, sizeof *endpoint);
    if (!endpoint)
        return "out of memory";
    *endpoint = (struct endpoint){.device = NO_DEVICE, .shape = no_guest};
    strcpy(endpoint->path, path);
    list_endpoint(port->number, endpoint);
    port->driver = &driver;
    if (rte_vhost_driver_register(path, flags) == 0 && configure(path) && rte_vhost_driver_start(path) == 0)
        return NULL;
    close_endpoint(port);
    return device_fault("DPDK cannot use the vhost-user socket '%s'; raise the limit on open files", path);
}

const char *port_open_vhost_server(struct port *port, const char *path, enum opening opening P4_UNUSED) {
    return open_endpoint(port, path, 0);
}

const char *port_open_vhost_client(struct port *port, const char *path, enum opening opening P4_UNUSED) {
    return open_endpoint(port, path, RTE_VHOST_USER_CLIENT);
}

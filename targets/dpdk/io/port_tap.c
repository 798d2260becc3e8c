// An internal port: a persistent tap, which keeps its addresses while no datapath runs.

#include "arrivals.h"
#include "buffer.h"
#include "devices.h"
#include "forwarder.h"
#include "interfaces.h"
#include "refusals.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { READS = 16 };

static const struct port_driver driver, driver_while_lost;

static const char *name_of(const struct port *port) {
    return strchr(port->name, ':') + 1;
}

static bool attach(const struct port *port) {
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name_of(port));
    return ioctl(port->fd, TUNSETIFF, &request) == 0 &&
           ioctl(port->fd, TUNSETVNETHDRSZ, &(int){sizeof(struct virtio_net_hdr)}) == 0 &&
           ioctl(port->fd, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN) == 0 &&
           ioctl(port->fd, TUNSETPERSIST, 1) == 0;
}

static void use_driver(struct port *port, const struct port_driver *other) {
    P4_PUBLISH(port->driver, other);
    forwarder_note_driver();
}

static bool receive(struct port *port, unsigned queue P4_UNUSED) {
    struct read_slot slot;
    struct arrivals arrivals;
    arrivals_begin(&arrivals, port);
    unsigned count = 0;
    for (bool has_more = true; has_more && count < READS; count += has_more) {
        read_slots_open(&slot, 1);
        ssize_t got = readv(port->fd, slot.parts, RTE_DIM(slot.parts));
        has_more = got >= 0 || errno == EINVAL; // which is an offload that the kernel cannot describe
        if (got >= 0)
            arrivals_take_read(&arrivals, &slot, got);
        else if (has_more)
            arrivals_count_error(&arrivals);
        else if (errno == EBADFD) // it was deleted, perhaps with its namespace, and now always seems readable
            use_driver(port, &driver_while_lost);
        read_slots_close(&slot, 1);
    }
    arrivals_deliver(&arrivals);
    return count;
}

static void make_anew(struct port *port) {
    if (attach(port))
        use_driver(port, &driver);
}

static unsigned transmit(struct port *port, unsigned queue P4_UNUSED, struct rte_mbuf **frames, unsigned count) {
    struct refused refused = {0};
    for (unsigned i = 0; i < count; i++) {
        struct virtio_net_hdr request;
        offload_describe(frames[i], &request);
        struct iovec parts[] = {{&request, sizeof request}, {buffer_data(frames[i]), frames[i]->data_len}};
        if (writev(port->fd, parts, RTE_DIM(parts)) >= 0)
            rte_pktmbuf_free(frames[i]);
        else
            refuse_frame(&refused, frames[i], interface_refusal(errno));
    }
    return leave_refused(&refused, frames, count);
}

static bool is_same_file(int one, int other) {
    struct stat first, second;
    return !fstat(one, &first) && !fstat(other, &second) && first.st_ino == second.st_ino;
}

// A socket in the tap's network namespace, or -1. It is not kept, since it would keep the namespace alive.
static int socket_beside(const struct port *port, bool *has_moved) {
    int ours = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), its = ioctl(port->fd, TUNGETDEVNETNS);
    *has_moved = ours >= 0 && its >= 0 && !is_same_file(ours, its);
    int fd = *has_moved && setns(its, CLONE_NEWNET) ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (*has_moved)
        setns(ours, CLONE_NEWNET);
    close(ours);
    close(its);
    return fd;
}

static void describe(struct port *port, struct port_status *status) {
    struct ifreq now; // it may have been renamed
    if (!(status->link_up = ioctl(port->fd, TUNGETIFF, &now) == 0))
        return;
    bool has_moved;
    int beside = socket_beside(port, &has_moved);
    if (beside < 0)
        return;
    interface_describe(beside, now.ifr_name, status);
    close(beside);
    if (has_moved) // its index would name some other interface here
        status->ifindex = 0;
}

static void destroy(struct port *port) {
    ioctl(port->fd, TUNSETPERSIST, 0);
}

static void close_tap(struct port *port) {
    close(port->fd);
}

static const struct port_driver driver = {
    .receive = receive, .transmit = transmit, .describe = describe, .destroy = destroy, .close = close_tap};
static const struct port_driver driver_while_lost = {
    .transmit = transmit, .describe = describe, .tend = make_anew, .close = close_tap};

void port_adopt_tap(struct port *port) {
    port->driver = &driver;
    port->tx_queues = core_count;
    port->offloads = ALL_OFFLOADS;
}

// The process that restarts a datapath has kept its taps open, wherever they are now.
static int inherited_tap(u32 label) {
    char variable[32];
    snprintf(variable, sizeof variable, "P4VS_TAP_%u", label);
    const char *value = getenv(variable);
    int fd = value ? atoi(value) : -1;
    if (value)
        unsetenv(variable);
    return fd;
}

const char *port_open_tap(struct port *port, const char *name, enum opening opening) {
    if (opening == OPEN_AGAIN && (port->fd = inherited_tap(port->label)) >= 0) {
        port_adopt_tap(port);
        return NULL;
    }
    if (!*name || strlen(name) >= IFNAMSIZ || name[strcspn(name, "%/: \t\n")] || name[strspn(name, ".")] == '\0')
        return device_fault("'%s' cannot name an interface; use 1 to %d bytes, without %%, /, : or spaces", name,
                            IFNAMSIZ - 1);
    for (unsigned i = 0; i < port_count; i++)
        if (strcmp(ports[i]->name, name) == 0)
            return device_fault("'%s' is already in use as port %u", name, ports[i]->label);
    if ((port->fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
        return device_fault("cannot open /dev/net/tun: %s; load the tun module", strerror(errno));
    port_adopt_tap(port);
    if (attach(port))
        return NULL;
    int error = errno;
    close(port->fd);
    if (error == EBUSY)
        return device_fault("the tap '%s' is already in use by another process", name);
    if (error == EINVAL)
        return device_fault("there is already an interface '%s', and it is not a tap with one queue", name);
    return device_fault("cannot make the tap '%s': %s; run as root, or with CAP_NET_ADMIN", name, strerror(error));
}

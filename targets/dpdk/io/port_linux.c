// A Linux interface as a port, through a packet socket that tells us which offloads are still to do.

#include "arrivals.h"
#include "buffer.h"
#include "devices.h"
#include "interfaces.h"
#include "refusals.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READS = 16, SOCKET_BUFFER_BYTES = 8 << 20 };

static u32 stripped_tag(struct msghdr *message) {
    struct cmsghdr *control = CMSG_FIRSTHDR(message);
    struct tpacket_auxdata extra;
    if (!control || control->cmsg_type != PACKET_AUXDATA)
        return 0;
    memcpy(&extra, CMSG_DATA(control), sizeof extra);
    u32 tpid = extra.tp_status & TP_STATUS_VLAN_TPID_VALID ? extra.tp_vlan_tpid : ETHERTYPE_VLAN;
    return extra.tp_status & TP_STATUS_VLAN_VALID ? tpid << 16 | extra.tp_vlan_tci : 0;
}

static bool receive(struct port *port, unsigned queue P4_UNUSED) {
    static struct read_slot by_core[MOST_CORES][READS];
    struct read_slot *slots = by_core[this_core];
    struct mmsghdr messages[READS];
    _Alignas(struct cmsghdr) u8 controls[READS][CMSG_SPACE(sizeof(struct tpacket_auxdata))];
    read_slots_open(slots, READS);
    for (unsigned i = 0; i < READS; i++)
        messages[i].msg_hdr = (struct msghdr){.msg_iov = slots[i].parts,
                                              .msg_iovlen = RTE_DIM(slots[i].parts),
                                              .msg_control = controls[i],
                                              .msg_controllen = sizeof controls[i]};
    struct arrivals arrivals;
    arrivals_begin(&arrivals, port);
    int count = recvmmsg(port->fd, messages, READS, MSG_DONTWAIT, NULL);
    if (count < 0 && errno == EINVAL) // an offload that the kernel cannot describe
        arrivals_count_error(&arrivals);
    for (int i = 0; i < count; i++) {
        arrivals.stripped_tag = stripped_tag(&messages[i].msg_hdr);
        arrivals_take_read(&arrivals, &slots[i], messages[i].msg_len);
    }
    read_slots_close(slots, READS);
    arrivals_deliver(&arrivals);
    return count > 0;
}

static unsigned transmit(struct port *port, unsigned queue P4_UNUSED, struct rte_mbuf **frames, unsigned count) {
    struct virtio_net_hdr requests[P4_BURST];
    struct iovec parts[P4_BURST][2];
    struct mmsghdr messages[P4_BURST];
    for (unsigned i = 0; i < count; i++) {
        offload_describe(frames[i], &requests[i]);
        parts[i][0] = (struct iovec){&requests[i], sizeof requests[i]};
        parts[i][1] = (struct iovec){buffer_data(frames[i]), frames[i]->data_len};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = parts[i], .msg_iovlen = 2};
    }
    // A frame that the kernel refuses, say for its length, must not take the later ones with it.
    struct refused refused = {0};
    for (unsigned next = 0; next < count;) {
        int sent = sendmmsg(port->fd, messages + next, count - next, MSG_DONTWAIT);
        if (sent <= 0) {
            refuse_frame(&refused, frames[next++], interface_refusal(errno));
            continue;
        }
        rte_pktmbuf_free_bulk(frames + next, sent);
        next += sent;
    }
    return leave_refused(&refused, frames, count);
}

static void describe(struct port *port, struct port_status *status) {
    struct ifreq named = {.ifr_ifindex = P4_PEEK(port->device)};
    if ((status->link_up = ioctl(port->fd, SIOCGIFNAME, &named) == 0))
        interface_describe(port->fd, named.ifr_name, status);
    struct tpacket_stats stats = {0}; // the kernel's count starts again at each read
    getsockopt(port->fd, SOL_PACKET, PACKET_STATISTICS, &stats, &(socklen_t){sizeof stats});
    port->earlier_rx_dropped += stats.tp_drops;
}

static bool set_option(int fd, int level, int option, int value) {
    return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

static bool bind_to(int fd, int interface) {
    struct packet_mreq promiscuous = {.mr_ifindex = interface, .mr_type = PACKET_MR_PROMISC};
    struct sockaddr_ll address = {
        .sll_family = AF_PACKET, .sll_protocol = rte_cpu_to_be_16(ETH_P_ALL), .sll_ifindex = interface};
    return setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &promiscuous, sizeof promiscuous) == 0 &&
           bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

static bool configure(const struct port *port) {
    int fd = port->fd;
    if (!set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER_BYTES))
        set_option(fd, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_BYTES);
    if (!set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, SOCKET_BUFFER_BYTES))
        set_option(fd, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_BYTES);
    return set_option(fd, SOL_PACKET, PACKET_VNET_HDR, 1) && set_option(fd, SOL_PACKET, PACKET_AUXDATA, 1) &&
           set_option(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1) && (!port->device || bind_to(fd, port->device));
}

// 0 if it has gone.
static int bound_interface(const struct port *port) {
    struct sockaddr_ll bound = {0};
    getsockname(port->fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    return bound.sll_ifindex > 0 ? bound.sll_ifindex : 0;
}

// A container or a guest that restarts gets a new interface of the old name.
static void rebind_if_replaced(struct port *port) {
    int bound = bound_interface(port), interface = bound ? bound : (int)if_nametoindex(port->name);
    if (bound || (interface && bind_to(port->fd, interface))) // the datapath before this one may have bound it
        P4_PUBLISH(port->device, interface);
}

static void close_socket(struct port *port) {
    close(port->fd);
}

static const struct port_driver driver = {
    .receive = receive, .transmit = transmit, .describe = describe, .tend = rebind_if_replaced, .close = close_socket};

static void use_driver(struct port *port) {
    port->driver = &driver;
    port->tx_queues = core_count;
    port->offloads = ALL_OFFLOADS;
}

void port_adopt_linux(struct port *port) {
    use_driver(port);
    port->device = bound_interface(port);
}

static const char *set_up(const struct port *port) {
    struct ifreq answer = {0};
    snprintf(answer.ifr_name, sizeof answer.ifr_name, "%s", port->name);
    if (ioctl(port->fd, SIOCGIFHWADDR, &answer) == 0 && answer.ifr_hwaddr.sa_family != ARPHRD_ETHER)
        return device_fault("'%s' is not an Ethernet interface; use a veth, a tap or a network card", port->name);
    if (!configure(port))
        return device_fault("cannot set up '%s': %s; p4vs needs Linux 4.20 or later", port->name, strerror(errno));
    return NULL;
}

static bool has_interface(const struct port *port, const char *name, int index) {
    if (port->driver == &driver)
        return index && P4_PEEK(port->device) == index;
    return strncmp(port->name, "tap:", strlen("tap:")) == 0 && strcmp(port->name + strlen("tap:"), name) == 0;
}

// An interface that an earlier datapath had is taken up when it appears.
const char *port_open_linux(struct port *port, const char *interface, enum opening opening) {
    use_driver(port);
    port->device = strchr(interface, ':') ? 0 : if_nametoindex(interface); // Linux would ignore from the colon on
    if (!port->device && opening == OPEN_NOW)
        return device_fault("there is no interface '%s'; name one that `ip link` lists, or a device such as tap:NAME "
                            "or dpdk:DEVARGS",
                            interface);
    for (unsigned i = 0; i < port_count; i++)
        if (has_interface(ports[i], interface, port->device))
            return device_fault("'%s' is already in use as port %u", interface, ports[i]->label);
    // With protocol 0 nothing arrives until the socket is bound to its interface.
    if ((port->fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)) < 0)
        return device_fault("cannot open '%s': %s; run as root, or with CAP_NET_RAW", interface, strerror(errno));
    const char *fault = set_up(port);
    if (fault)
        close(port->fd);
    return fault;
}

// A Linux interface as a port, through a packet socket that tells us which offloads are still to do.

#include "bits.h"
#include "buffer.h"
#include "fatal.h"
#include "offload.h"
#include "port.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READS = 16, READ_BYTES = 65536 + 64, SOCKET_BUFFER_BYTES = 8 << 20, MAC_PAIR_BYTES = 12, TAG_BYTES = 4 };

struct read_slot {
    struct virtio_net_hdr request;
    struct iovec parts[2];
    _Alignas(struct cmsghdr) u8 control[CMSG_SPACE(sizeof(struct tpacket_auxdata))];
    u8 data[READ_BYTES];
};

struct arrivals {
    struct port *port;
    u32 stripped_tag; // TPID and TCI of the VLAN tag that the kernel took off this frame, or 0
    unsigned count;
    unsigned segments; // of this frame
    struct rte_mbuf *frames[P4_BURST];
};

static void arrive(void *context, struct rte_mbuf *frame) {
    struct arrivals *arrivals = context;
    u8 *start;
    if (arrivals->stripped_tag && frame->data_len >= MAC_PAIR_BYTES &&
        (start = (u8 *)rte_pktmbuf_prepend(frame, TAG_BYTES))) {
        memmove(start, start + TAG_BYTES, MAC_PAIR_BYTES);
        store_bytes(start + MAC_PAIR_BYTES, TAG_BYTES, arrivals->stripped_tag);
    }
    if (arrivals->segments++)
        P4_ADD(books.segments, 1);
    arrivals->frames[arrivals->count++] = frame;
    if (arrivals->count == P4_BURST) {
        port_deliver(arrivals->port, arrivals->frames, P4_BURST);
        arrivals->count = 0;
    }
}

static u32 stripped_tag(struct msghdr *message) {
    struct cmsghdr *control = CMSG_FIRSTHDR(message);
    struct tpacket_auxdata extra;
    if (!control || control->cmsg_type != PACKET_AUXDATA)
        return 0;
    memcpy(&extra, CMSG_DATA(control), sizeof extra);
    u32 tpid = extra.tp_status & TP_STATUS_VLAN_TPID_VALID ? extra.tp_vlan_tpid : ETHERTYPE_VLAN;
    return extra.tp_status & TP_STATUS_VLAN_VALID ? tpid << 16 | extra.tp_vlan_tci : 0;
}

static bool receive(struct port *port) {
    static struct read_slot slots[READS];
    struct mmsghdr messages[READS];
    for (unsigned i = 0; i < READS; i++) {
        struct read_slot *slot = &slots[i];
        slot->parts[0] = (struct iovec){&slot->request, sizeof slot->request};
        slot->parts[1] = (struct iovec){slot->data, sizeof slot->data};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = slot->parts,
                                              .msg_iovlen = 2,
                                              .msg_control = slot->control,
                                              .msg_controllen = sizeof slot->control};
    }
    int count = recvmmsg(port->fd, messages, READS, MSG_DONTWAIT, NULL);
    if (count < 0 && errno == EINVAL) // an offload that the kernel cannot describe
        P4_ADD(port->rx_errors, 1);
    struct arrivals arrivals = {.port = port};
    for (int i = 0; i < count; i++) {
        arrivals.stripped_tag = stripped_tag(&messages[i].msg_hdr);
        arrivals.segments = 0;
        u32 length = messages[i].msg_len - sizeof slots[i].request;
        if (messages[i].msg_hdr.msg_flags & MSG_TRUNC ||
            !offload_finish(&slots[i].request, slots[i].data, length, arrive, &arrivals))
            P4_ADD(port->rx_errors, 1);
    }
    if (arrivals.count)
        port_deliver(port, arrivals.frames, arrivals.count);
    return count > 0;
}

static enum drop_reason refusal_for(int error) {
    if (error == EAGAIN || error == ENOBUFS)
        return DROP_TX_QUEUE_FULL;
    if (error == ENETDOWN || error == ENXIO || error == ENODEV)
        return DROP_TX_LINK_DOWN;
    return error == EMSGSIZE ? DROP_TX_OVER_MTU : DROP_TX_ERROR;
}

static unsigned transmit(struct port *port, struct rte_mbuf **frames, unsigned count) {
    static struct virtio_net_hdr no_offload;
    struct iovec parts[P4_BURST][2];
    struct mmsghdr messages[P4_BURST];
    for (unsigned i = 0; i < count; i++) {
        parts[i][0] = (struct iovec){&no_offload, sizeof no_offload};
        parts[i][1] = (struct iovec){buffer_data(frames[i]), frames[i]->data_len};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = parts[i], .msg_iovlen = 2};
    }
    // A frame that the kernel refuses, say for its length, must not take the later ones with it.
    struct rte_mbuf *refused[P4_BURST];
    unsigned refused_count = 0;
    for (unsigned next = 0; next < count;) {
        int sent = sendmmsg(port->fd, messages + next, count - next, MSG_DONTWAIT);
        if (sent <= 0) {
            port->refusals[refused_count] = refusal_for(errno);
            refused[refused_count++] = frames[next++];
            continue;
        }
        rte_pktmbuf_free_bulk(frames + next, sent);
        next += sent;
    }
    memcpy(frames + count - refused_count, refused, refused_count * sizeof *refused);
    return count - refused_count;
}

static bool ask(const struct port *port, unsigned long question, struct ifreq *answer) {
    return if_indextoname(P4_PEEK(port->device), answer->ifr_name) && ioctl(port->fd, question, answer) == 0;
}

static void describe(struct port *port, struct port_status *status) {
    static u64 dropped[P4_PORT_LIMIT]; // the kernel's count starts again at each read
    struct ifreq answer;
    struct tpacket_stats stats = {0};
    if (ask(port, SIOCGIFHWADDR, &answer))
        memcpy(status->mac, answer.ifr_hwaddr.sa_data, sizeof status->mac);
    status->link_up = ask(port, SIOCGIFFLAGS, &answer) && answer.ifr_flags & IFF_RUNNING;
    getsockopt(port->fd, SOL_PACKET, PACKET_STATISTICS, &stats, &(socklen_t){sizeof stats});
    status->device_rx_dropped = __atomic_add_fetch(&dropped[port->number], stats.tp_drops, __ATOMIC_RELAXED);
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

static const struct port_driver driver = {
    .receive = receive, .transmit = transmit, .describe = describe, .tend = rebind_if_replaced};

void port_adopt_linux(struct port *port, int fd) {
    port->fd = fd;
    port_change_driver(port, &driver, bound_interface(port));
}

void port_open_linux(struct port *port, const char *interface, bool may_be_missing) {
    port->driver = &driver;
    if (!(port->device = if_nametoindex(interface)) && !may_be_missing)
        fatal("port %u: there is no interface '%s'; name one that `ip link` lists, or dpdk:DEVARGS", port->label,
              interface);
    // With protocol 0 nothing arrives until the socket is bound to its interface.
    if ((port->fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)) < 0)
        fatal("port %u: cannot open '%s': %s; run as root, or with CAP_NET_RAW", port->label, interface,
              strerror(errno));
    struct ifreq answer;
    if (ask(port, SIOCGIFHWADDR, &answer) && answer.ifr_hwaddr.sa_family != ARPHRD_ETHER)
        fatal("port %u: '%s' is not an Ethernet interface; use a veth, a tap or a network card", port->label,
              interface);
    if (!configure(port))
        fatal("port %u: cannot set up '%s': %s; p4vs needs Linux 4.20 or later", port->label, interface,
              strerror(errno));
}

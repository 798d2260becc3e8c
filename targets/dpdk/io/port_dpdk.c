// Any DPDK Ethernet device as a port, with one queue each way and no offloads.

#include "buffer.h"
#include "fatal.h"
#include "port.h"

#include <rte_ethdev.h>

enum { DESCRIPTORS = 1024 };

// The pipeline needs each frame in one piece. Returns how many are left.
static unsigned join_segments(struct port *port, struct rte_mbuf **frames, unsigned count) {
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        if (frame->nb_segs > 1) {
            frame = frame->pkt_len > MAX_FRAME_BYTES ? NULL : buffer_copy(frame);
            rte_pktmbuf_free(frames[i]);
        }
        if (frame)
            frames[kept++] = frame;
    }
    P4_ADD(port->rx_errors, count - kept);
    return kept;
}

static bool receive(struct port *port) {
    struct rte_mbuf *frames[P4_BURST];
    unsigned count = rte_eth_rx_burst(port->device, 0, frames, P4_BURST), segments = 0;
    if (!count)
        return false;
    for (unsigned i = 0; i < count; i++)
        segments += frames[i]->nb_segs;
    port_deliver(port, frames, P4_LIKELY(segments == count) ? count : join_segments(port, frames, count));
    return true;
}

static unsigned transmit(struct port *port, struct rte_mbuf **frames, unsigned count) {
    return rte_eth_tx_burst(port->device, 0, frames, count);
}

static void describe(struct port *port, struct port_status *status) {
    struct rte_ether_addr mac;
    struct rte_eth_link link;
    struct rte_eth_stats stats;
    if (rte_eth_macaddr_get(port->device, &mac) == 0)
        memcpy(status->mac, mac.addr_bytes, sizeof status->mac);
    if (rte_eth_link_get_nowait(port->device, &link) == 0)
        status->link_up = link.link_status == RTE_ETH_LINK_UP;
    if (rte_eth_stats_get(port->device, &stats) == 0)
        status->device_rx_dropped = stats.imissed + stats.rx_nombuf;
}

static void close_device(struct port *port) {
    rte_eth_dev_stop(port->device);
    rte_eth_dev_close(port->device);
}

void port_release_dpdk(int device) {
    struct rte_eth_dev_info info = {0};
    rte_eth_dev_info_get(device, &info);
    close_device(&(struct port){.device = device});
    if (info.device && rte_eth_find_next_of(0, info.device) == RTE_MAX_ETHPORTS) // a card may have several ports
        rte_dev_remove(info.device);
}

static u16 probe(const struct port *port, const char *devargs) {
    struct rte_dev_iterator iterator;
    char name[RTE_ETH_NAME_MAX_LEN];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(devargs, ","), devargs);
    int error = rte_dev_probe(devargs);
    u16 device;
    // A PCI device was probed when DPDK started, and says so with an error.
    RTE_ETH_FOREACH_MATCHING_DEV(device, name, &iterator) {
        rte_eth_iterator_cleanup(&iterator);
        return device;
    }
    fatal("port %u: DPDK cannot open '%s'%s; check the driver's name and arguments, that its librte-net-* package "
          "is installed, and that a PCI device is bound to vfio-pci",
          port->label, devargs, error ? "" : " as an Ethernet device");
}

static void check(const struct port *port, const char *step, int error) {
    if (error < 0)
        fatal("port %u: DPDK cannot %s '%s': %s; check its arguments, and that --buffers covers what it queues",
              port->label, step, port->name, rte_strerror(-error));
}

void port_open_dpdk(struct port *port, const char *devargs) {
    static const struct port_driver driver = {
        .receive = receive, .transmit = transmit, .describe = describe, .close = close_device};
    u16 device = probe(port, devargs), rx = DESCRIPTORS, tx = DESCRIPTORS;
    for (unsigned i = 0; i < port_count; i++)
        if (ports[i]->driver == &driver && ports[i]->device == device)
            fatal("ports %u and %u are the same DPDK device; give each its own", ports[i]->label, port->label);
    port->driver = &driver;
    port->device = device;
    int socket = rte_eth_dev_socket_id(device);
    check(port, "configure", rte_eth_dev_configure(device, 1, 1, &(struct rte_eth_conf){0}));
    check(port, "size the queues of", rte_eth_dev_adjust_nb_rx_tx_desc(device, &rx, &tx));
    check(port, "receive from", rte_eth_rx_queue_setup(device, 0, rx, socket, NULL, buffers_small_pool()));
    check(port, "send to", rte_eth_tx_queue_setup(device, 0, tx, socket, NULL));
    check(port, "start", rte_eth_dev_start(device));
    rte_eth_promiscuous_enable(device); // a virtual device has no filter, and may refuse
}

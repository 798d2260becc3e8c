// Any DPDK Ethernet device as a port, with a queue each way for each core as far as it has them.

#include "buffer.h"
#include "devices.h"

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
    P4_ADD(port_own_counts(port)->rx_errors, count - kept);
    return kept;
}

static bool receive(struct port *port, unsigned queue) {
    struct rte_mbuf *frames[P4_BURST];
    unsigned count = rte_eth_rx_burst(port->device, queue, frames, P4_BURST), segments = 0;
    if (!count)
        return false;
    for (unsigned i = 0; i < count; i++) {
        segments += frames[i]->nb_segs;
        P4_RESET(frames[i]->ol_flags, 0); // a vectorized driver leaves those of the buffer's last frame
    }
    port_deliver(port, frames, P4_LIKELY(segments == count) ? count : join_segments(port, frames, count));
    return true;
}

static unsigned transmit(struct port *port, unsigned queue, struct rte_mbuf **frames, unsigned count) {
    return rte_eth_tx_burst(port->device, queue, frames, count);
}

static void describe(struct port *port, struct port_status *status) {
    struct rte_ether_addr mac;
    struct rte_eth_link link;
    struct rte_eth_stats stats;
    if (rte_eth_macaddr_get(port->device, &mac) == 0)
        memcpy(status->mac, mac.addr_bytes, sizeof status->mac);
    u16 mtu;
    if (rte_eth_dev_get_mtu(port->device, &mtu) == 0)
        status->mtu = mtu;
    if (rte_eth_link_get_nowait(port->device, &link) == 0)
        status->link_up = link.link_status == RTE_ETH_LINK_UP;
    if (rte_eth_stats_get(port->device, &stats) == 0)
        status->device_rx_dropped = stats.imissed + stats.rx_nombuf;
}

static void close_device(struct port *port) {
    struct rte_eth_dev_info info = {0};
    rte_eth_dev_info_get(port->device, &info);
    rte_eth_dev_stop(port->device);
    rte_eth_dev_close(port->device);
    if (info.device && rte_eth_find_next_of(0, info.device) == RTE_MAX_ETHPORTS) // a card may have several ports
        rte_dev_remove(info.device);
}

static const struct port_driver driver = {
    .receive = receive, .transmit = transmit, .describe = describe, .close = close_device};

// Negative if there is none.
static int find(const char *devargs) {
    struct rte_dev_iterator iterator;
    char name[RTE_ETH_NAME_MAX_LEN];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(devargs, ","), devargs);
    u16 device;
    RTE_ETH_FOREACH_MATCHING_DEV(device, name, &iterator) {
        rte_eth_iterator_cleanup(&iterator);
        return device;
    }
    return -1;
}

static const char *failure(const struct port *port, const char *step, int error) {
    return error >= 0 ? NULL
                      : device_fault("DPDK cannot %s '%s': %s; check its arguments, and that --buffers covers what it "
                                     "queues",
                                     step, port->name, rte_strerror(-error));
}

// The cores on its NUMA node, or all if it has none.
static unsigned readers_of(const struct port *port) {
    unsigned near = 0;
    FOR_EACH_CORE(core) {
        near += core_nodes[core] == port->node;
    }
    return near ?: core_count;
}

static const char *configure(struct port *port) {
    struct rte_eth_dev_info info = {0};
    struct rte_eth_conf settings = {0};
    rte_eth_dev_info_get(port->device, &info);
    // A virtual device reports the node of whichever thread made it.
    port->node = strncmp(rte_dev_name(info.device), "net_", 4) ? rte_eth_dev_socket_id(port->device) : ANY_NODE;
    port->rx_queues = RTE_MIN(readers_of(port), info.max_rx_queues ?: 1u);
    port->tx_queues = RTE_MIN(core_count, info.max_tx_queues ?: 1u);
    u64 hashed = info.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP);
    if (port->rx_queues > 1 && hashed) {
        settings.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        settings.rx_adv_conf.rss_conf.rss_hf = hashed;
    }
    return failure(port, "configure", rte_eth_dev_configure(port->device, port->rx_queues, port->tx_queues, &settings));
}

static const char *start(struct port *port) {
    u16 device = port->device, rx = DESCRIPTORS, tx = DESCRIPTORS;
    int socket = rte_eth_dev_socket_id(device);
    const char *fault =
        configure(port) ?: failure(port, "size the queues of", rte_eth_dev_adjust_nb_rx_tx_desc(device, &rx, &tx));
    struct rte_mempool *pool = buffers_small_pool(port->node);
    for (unsigned queue = 0; queue < port->rx_queues && !fault; queue++)
        fault = failure(port, "receive from", rte_eth_rx_queue_setup(device, queue, rx, socket, NULL, pool));
    for (unsigned queue = 0; queue < port->tx_queues && !fault; queue++)
        fault = failure(port, "send to", rte_eth_tx_queue_setup(device, queue, tx, socket, NULL));
    return fault ?: failure(port, "start", rte_eth_dev_start(device));
}

const char *port_open_dpdk(struct port *port, const char *devargs, enum opening opening P4_UNUSED) {
    if (!*devargs || *devargs == ',')
        return device_fault("'%s' names no device; write dpdk: and a PCI address or a driver's name", port->name);
    if (!buffers_suit_device(devargs))
        return device_fault("DPDK cannot open '%s' now: a card or a virtio-user device needs buffers in DPDK's own "
                            "memory; start the datapath with hugepages, or with one such --port",
                            devargs);
    // A PCI device may have been probed when DPDK started.
    int error = find(devargs) < 0 ? rte_dev_probe(devargs) : 0;
    if ((port->device = find(devargs)) < 0)
        return device_fault("DPDK cannot open '%s'%s; check the driver's name and arguments, that its librte-net-* "
                            "package is installed, and that a PCI device is bound to vfio-pci",
                            devargs, error ? "" : " as an Ethernet device");
    for (unsigned i = 0; i < port_count; i++)
        if (ports[i]->driver == &driver && ports[i]->device == port->device)
            return device_fault("that DPDK device is already in use as port %u; give each its own", ports[i]->label);
    port->driver = &driver;
    const char *fault = start(port);
    if (fault)
        close_device(port);
    else
        rte_eth_promiscuous_enable(port->device); // a virtual device has no filter, and may refuse
    return fault;
}

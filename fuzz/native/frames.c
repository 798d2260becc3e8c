#include "frames.h"

#include "buffer.h"
#include "clock.h"
#include "cpu_port.h"
#include "libraries.h"
#include "miss_queue.h"
#include "port.h"
#include "rcu.h"

#include <rte_ether.h>
#include <rte_ip.h>

static struct port *burst_port;
static struct rte_mbuf *burst[P4_BURST];
static unsigned burst_count;

void frames_start(void) {
    clock_init(true);
    clock_note_capture(0);
}

static u16 word_at(const u8 *data) {
    return data[0] << 8 | data[1];
}

static u32 sum(const u8 *data, size_t length) {
    u32 total = length % 2 ? data[length - 1] << 8 : 0;
    for (size_t at = 0; at + 1 < length; at += 2)
        total += word_at(data + at);
    return total;
}

static void put_checksum(u8 *data, size_t length, size_t at, u32 total) {
    data[at] = data[at + 1] = 0;
    total += sum(data, length);
    while (total >> 16)
        total = (total & 0xffff) + (total >> 16);
    data[at] = ~total >> 8, data[at + 1] = ~total;
}

// Connection tracking looks no further at a packet whose lengths or checksums are wrong, which any change makes them.
static void mend(u8 *frame, size_t length) {
    if (length < RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr))
        return;
    u8 *ip = frame + RTE_ETHER_HDR_LEN;
    u16 type = word_at(ip - 2);
    bool six = type == RTE_ETHER_TYPE_IPV6;
    size_t header = six ? sizeof(struct rte_ipv6_hdr) : (ip[0] & 15u) * 4, whole = length - RTE_ETHER_HDR_LEN;
    if ((!six && type != RTE_ETHER_TYPE_IPV4) || header < sizeof(struct rte_ipv4_hdr) || header > whole)
        return;
    size_t payload = whole - header, stated = six ? payload : whole;
    ip[six ? 4 : 2] = stated >> 8, ip[six ? 5 : 3] = stated;
    if (!six)
        put_checksum(ip, header, 10, 0);
    u8 protocol = ip[six ? 6 : 9];
    size_t at = protocol == IPPROTO_TCP ? 16 : protocol == IPPROTO_UDP ? 6 : 2;
    bool is_fragment = six ? protocol == IPPROTO_FRAGMENT : word_at(ip + 6) & 0x3fff;
    u32 pseudo_header = (six ? sum(ip + 8, 32) : sum(ip + 12, 8)) + protocol + payload;
    if (!is_fragment && at + 2 <= payload)
        put_checksum(ip + header, payload, at, protocol == IPPROTO_ICMP ? 0 : pseudo_header);
}

void frames_add(unsigned port, const u8 *data, size_t length, bool mend_checksums) {
    if (burst_count == P4_BURST || (burst_count && burst_port != ports[port % port_count]))
        frames_forward(0);
    burst_port = ports[port % port_count];
    struct rte_mbuf *frame = length <= MAX_FRAME_BYTES ? buffer_holding(data, length) : NULL;
    if (!frame)
        return;
    if (mend_checksums)
        mend(buffer_data(frame), length);
    burst[burst_count++] = frame;
}

void frames_forward(u64 nanoseconds) {
    rcu_reader_online();
    if (burst_count)
        port_deliver(burst_port, burst, burst_count);
    burst_count = 0;
    while (cpu_port_receive())
        ;
    clock_note_capture(clock_now() + nanoseconds);
    libraries_tend();
    rcu_reader_offline();
}

void frames_release(u32 ticket) {
    rcu_reader_online();
    passes_resume(miss_queue_release(ticket));
    ports_flush();
    rcu_reader_offline();
}

// AddressSanitizer cannot see into DPDK's pools.
static void check_pool(struct rte_mempool *pool, void *unused P4_UNUSED) {
    if (rte_mempool_in_use_count(pool)) {
        fprintf(stderr, "%u buffers of the pool '%s' never came back\n", rte_mempool_in_use_count(pool), pool->name);
        abort();
    }
}

void frames_finish(void) {
    libraries_reset();
    rte_mempool_walk(check_pool, NULL);
}

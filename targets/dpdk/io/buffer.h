// Packet buffers. A frame is always in one piece: a small buffer if it fits, else a large one.
#pragma once

#include "program.h"

#include <rte_mbuf.h>
#include <sanitizer/asan_interface.h>

// A port takes no longer frame, which leaves room for tags and the controller's headers.
enum { MAX_FRAME_BYTES = UINT16_MAX - 2 * RTE_PKTMBUF_HEADROOM, LARGE_BUFFERS = 511 };

// In `ol_flags`, which each driver resets: how many loop ports the frame has crossed.
#define BUFFER_ONE_LOOP RTE_MBUF_F_FIRST_FREE
#define BUFFER_LOOPS (7 * BUFFER_ONE_LOOP)
// Likewise: the frame has a `struct unfinished`.
#define BUFFER_UNFINISHED (8 * BUFFER_ONE_LOOP)

// What is left to do for a frame (offload.h), and what a port can be left to do.
enum offloads { OFFLOAD_CHECKSUM = 1, OFFLOAD_TCP4 = 2, OFFLOAD_TCP6 = 4, OFFLOAD_ECN = 8, ALL_OFFLOADS = 15 };

// It describes the IP packet that the frame ends with, so headers may come and go before that.
struct unfinished {
    u16 ip_bytes;
    u16 segment_bytes;     // of payload; 0 if it is not to be cut
    u8 transport, payload; // from the IP header
    u8 protocol, offloads;
};

// Returns the megabytes that the pools will need. Each NUMA node with a core has `small_count` small buffers.
unsigned buffers_megabytes(unsigned small_count, bool has_hugepages);
// Call for each DPDK device before buffers_init(): hardware and guests need buffers in DPDK's own memory.
void buffers_note_device(const char *devargs);
void buffers_init(unsigned small_count);
bool buffers_suit_device(const char *devargs);
// That node's, or the first core's.
struct rte_mempool *buffers_small_pool(int node);

// All or none, each empty.
bool buffers_allocate_small(struct rte_mbuf **frames, unsigned count);
// From any thread. NULL when the pool is spent or the frame is too long.
struct rte_mbuf *buffer_allocate(u32 length);
struct rte_mbuf *buffer_holding(const void *data, u32 length);
// Also joins a frame that a driver gave in several segments.
struct rte_mbuf *buffer_copy(struct rte_mbuf *frame);

P4_INLINE u8 *buffer_data(const struct rte_mbuf *frame) {
    return rte_pktmbuf_mtod(frame, u8 *);
}

P4_INLINE bool buffer_is_large(const struct rte_mbuf *frame) {
    return frame->buf_len > RTE_MBUF_DEFAULT_BUF_SIZE;
}

// The time in its capture, for a frame that came from the frame stream.
P4_INLINE u64 *buffer_capture_time(struct rte_mbuf *frame) {
    return (u64 *)rte_mbuf_to_priv(frame);
}

// The port by which a frame entered the switch, in every pass and copy. For a packet-out, the one that it names.
P4_INLINE u16 buffer_in_port(const struct rte_mbuf *frame) {
    return P4_UNLIKELY(frame->port == P4_CPU_PORT) ? frame->hash.usr : frame->port;
}

P4_INLINE void buffer_name_in_port(struct rte_mbuf *packet_out, u16 port) {
    packet_out->hash.usr = port < P4_PORT_LIMIT ? port : P4_CPU_PORT;
}

P4_INLINE void buffer_inherit_in_port(struct rte_mbuf *frame, const struct rte_mbuf *from) {
    frame->port = from->port;
    frame->hash.usr = from->hash.usr;
}

// For a frame that is made from another.
void buffer_inherit_origin(struct rte_mbuf *frame, struct rte_mbuf *from);

P4_INLINE bool buffer_is_unfinished(const struct rte_mbuf *frame) {
    return P4_UNLIKELY(frame->ol_flags & BUFFER_UNFINISHED);
}

P4_INLINE struct unfinished *buffer_unfinished(struct rte_mbuf *frame) {
    return (struct unfinished *)(buffer_capture_time(frame) + 1);
}

P4_INLINE void buffer_leave_unfinished(struct rte_mbuf *frame, struct unfinished work) {
    frame->ol_flags |= BUFFER_UNFINISHED;
    *buffer_unfinished(frame) = work;
}

// Under AddressSanitizer, a read past the end of a fenced frame is an error. Otherwise these do nothing.
P4_INLINE void buffer_fence(struct rte_mbuf *frame P4_UNUSED) {
    ASAN_POISON_MEMORY_REGION(buffer_data(frame) + frame->data_len, frame->buf_len - frame->data_off - frame->data_len);
}

P4_INLINE void buffer_unfence(struct rte_mbuf *frame P4_UNUSED) {
    ASAN_UNPOISON_MEMORY_REGION(frame->buf_addr, frame->buf_len);
}

P4_INLINE void buffer_free(struct rte_mbuf *frame) {
    buffer_unfence(frame);
    rte_pktmbuf_free(frame);
}

// Fuzzes the code that finishes Linux's offloads. Each frame is in a block of exactly its size.

#include "buffer.h"
#include "check.h"
#include "drops.h"
#include "offload.h"

#include <rte_eal.h>

static u64 frames_made, payload_bytes, digest;
struct core_books books_by_core[MOST_CORES];

void drop(struct rte_mbuf *frame P4_UNUSED, enum drop_reason reason P4_UNUSED) {
    abort();
}

static void count(void *header_bytes, struct rte_mbuf *frame) {
    frames_made++;
    payload_bytes += frame->data_len - *(u32 *)header_bytes;
    for (u32 i = 0; i < frame->data_len; i++)
        digest = digest * 31 + buffer_data(frame)[i];
    buffer_free(frame);
}

// Returns whether it could be put off. Then it ends as it would have at once, whatever its checksum field comes to
// hold.
static bool finishes_later(struct virtio_net_hdr request, const u8 *data, u32 length, u32 headers) {
    struct rte_mbuf *frame = buffer_holding(data, length);
    buffer_fence(frame);
    if (!offload_put_off(&request, frame))
        return buffer_free(frame), false;
    struct virtio_net_hdr described;
    offload_describe(frame, &described);
    CHECK(described.csum_start == request.csum_start && offload_suits(frame, ALL_OFFLOADS) && !offload_suits(frame, 0));
    digest = 0;
    CHECK(offload_finish(described.gso_type ? &request : &described, buffer_data(frame), length, count, &headers));
    u64 at_once = digest;
    digest = 0;
    buffer_data(frame)[request.csum_start + request.csum_offset] ^= 0x55;
    offload_complete(frame, count, &headers);
    CHECK(digest == at_once);
    return true;
}

int main(int argc, char **argv) {
    CHECK(rte_eal_init(argc, argv) >= 0);
    buffers_init(1023);
    u64 seed = 1, refused = 0, segmented = 0, put_off = 0;
    for (unsigned round = 0; round < 200000; round++) {
        bool ipv4 = round % 2, damaged = round % 3;
        u32 transport = ipv4 ? 34 : 54, headers = transport + 20, length = headers + next_random(&seed) % 300;
        length = damaged && round % 5 == 0 ? next_random(&seed) % headers : length;
        u8 model[400] = {[12] = ipv4 ? 0x08 : 0x86, [13] = ipv4 ? 0 : 0xdd, [14] = ipv4 ? 0x45 : 0x60};
        model[transport + 12] = 0x50;
        model[ipv4 ? 23 : 20] = 6;
        u16 stated = length - (ipv4 ? 14 : 54);
        model[ipv4 ? 16 : 18] = stated >> 8, model[ipv4 ? 17 : 19] = stated;
        struct virtio_net_hdr request = {VIRTIO_NET_HDR_F_NEEDS_CSUM,
                                         ipv4 ? VIRTIO_NET_HDR_GSO_TCPV4 : VIRTIO_NET_HDR_GSO_TCPV6,
                                         0,
                                         1 + next_random(&seed) % 200,
                                         transport,
                                         16};
        for (unsigned i = 0; damaged && i < 2; i++) {
            model[next_random(&seed) % headers] = next_random(&seed);
            ((u8 *)&request)[next_random(&seed) % sizeof request] = next_random(&seed) % 80;
        }
        u8 *data = memcpy(malloc(length + !length), model, length);
        frames_made = payload_bytes = 0;
        bool done = offload_finish(&request, data, length, count, &headers);
        CHECK(done == (frames_made > 0));
        CHECK(damaged || (done && payload_bytes == length - headers));
        refused += !done;
        segmented += frames_made > 1;
        put_off += finishes_later(request, data, length, headers);
        free(data);
    }
    CHECK(refused && segmented && put_off > 50000 && rte_mempool_full(buffers_small_pool(ANY_NODE)));
    rte_eal_cleanup();
    puts("passed");
    return 0;
}

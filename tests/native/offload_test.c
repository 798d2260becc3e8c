// Fuzzes the code that finishes Linux's offloads. Each frame is in a block of exactly its size.

#include "buffer.h"
#include "check.h"
#include "offload.h"

#include <rte_eal.h>

static u64 frames_made, payload_bytes;

static void count(void *header_bytes, struct rte_mbuf *frame) {
    frames_made++;
    payload_bytes += frame->data_len - *(u32 *)header_bytes;
    buffer_free(frame);
}

int main(int argc, char **argv) {
    CHECK(rte_eal_init(argc, argv) >= 0);
    buffers_init(1023);
    u64 seed = 1, refused = 0, segmented = 0;
    for (unsigned round = 0; round < 200000; round++) {
        bool ipv4 = round % 2, damaged = round % 3;
        u32 transport = ipv4 ? 34 : 54, headers = transport + 20, length = headers + next_random(&seed) % 300;
        length = damaged && round % 5 == 0 ? next_random(&seed) % headers : length;
        u8 model[400] = {[12] = ipv4 ? 0x08 : 0x86, [13] = ipv4 ? 0 : 0xdd, [14] = ipv4 ? 0x45 : 0x60};
        model[transport + 12] = 0x50;
        struct virtio_net_hdr request = {
            VIRTIO_NET_HDR_F_NEEDS_CSUM, VIRTIO_NET_HDR_GSO_TCPV4, 0, 1 + next_random(&seed) % 200, transport, 16};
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
        free(data);
    }
    CHECK(refused && segmented && rte_mempool_full(buffers_small_pool(ANY_NODE)));
    rte_eal_cleanup();
    puts("passed");
    return 0;
}

#include "parking.h"

static struct packet_queue parked;
static u32 parked_count;
static u64 last_parked;

void parking_park(struct packet *packet) {
    struct packet *kept = packet_keep(packet);
    if (!kept)
        return;
    packet_queue_add(&parked, kept);
    parked_count++;
    last_parked = clock_now();
}

static void empty(void (*take)(struct packet *kept)) {
    for (; parked_count; parked_count--)
        take(packet_queue_take(&parked));
}

void parking_unpark(struct packet *packet P4_UNUSED) {
    empty(packet_send_again);
}

static void tend(void) {
    if (clock_now() - last_parked > NANOSECONDS_A_SECOND)
        empty(packet_send_again);
}

static void reset(void) {
    empty(packet_discard);
}

static size_t command(const u8 *request, size_t length, u8 reply[EXTERN_REPLY_BYTES]) {
    return snprintf((char *)reply, EXTERN_REPLY_BYTES, "%.*s %u of %u", (int)RTE_MIN(length, 100u), request,
                    parked_count, extern_register("Choose.asked")->size);
}

const struct extern_library parking_library = {.tend = tend, .reset = reset, .command = command};

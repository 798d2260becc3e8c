// A library that keeps frames until it is told to send them, or for a second.
#pragma once

#include "extern_library.h"

void parking_park(struct packet *packet);
void parking_unpark(struct packet *packet);

static inline void parking_mix(struct packet *packet, u128 wide, u8 *order, u8 *absent, u8 *odd, u16 *sum,
                               u128 *doubled) {
    *odd = order[1] % 2 && !absent;
    *sum += packet->frame->data_len;
    *doubled = 2 * wide;
}

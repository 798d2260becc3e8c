// Only forwarding cores may write a counter. So a client's write sets an offset, which reads add.
#pragma once

#include "common.h"

namespace p4vs {

inline p4_counter CounterValue(p4_counter total, p4_counter offset) {
    return {total.packets + offset.packets, total.bytes + offset.bytes};
}

inline p4_counter OffsetToRead(p4_counter total, const rt::CounterData &wanted) {
    return {wanted.packet_count() - total.packets, wanted.byte_count() - total.bytes};
}

inline void EncodeCounter(p4_counter value, rt::CounterData *data) {
    data->set_packet_count(value.packets);
    data->set_byte_count(value.bytes);
}

} // namespace p4vs

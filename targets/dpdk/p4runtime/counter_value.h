// Only the forwarding core may write a counter. So a client's write sets an offset, which reads add.
#pragma once

#include "common.h"

namespace p4vs {

inline p4_counter CounterValue(const p4_counter &cell, p4_counter offset) {
    return {P4_PEEK(cell.packets) + offset.packets, P4_PEEK(cell.bytes) + offset.bytes};
}

inline p4_counter OffsetToRead(const p4_counter &cell, const rt::CounterData &wanted) {
    return {wanted.packet_count() - P4_PEEK(cell.packets), wanted.byte_count() - P4_PEEK(cell.bytes)};
}

inline void EncodeCounter(p4_counter value, rt::CounterData *data) {
    data->set_packet_count(value.packets);
    data->set_byte_count(value.bytes);
}

} // namespace p4vs

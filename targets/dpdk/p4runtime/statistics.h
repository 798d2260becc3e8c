// What the runtime counts outside the P4 program: ports, its own drops, and tables.
#pragma once

#include "common.h"

namespace p4vs {

// An ExternEntry of this type reads as a google.protobuf.Struct; docs/p4runtime.md lists its fields.
constexpr u32 kStatisticsExternType = 0x81;

Reply ReadStatistics(const rt::ExternEntry &filter);
// Its drops so far are then the removed ports', and not those of the number's next owner.
void SetDropsAside(u16 port);

} // namespace p4vs

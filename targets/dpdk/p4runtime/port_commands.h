// Adds and removes ports. docs/p4runtime.md has the format.
#pragma once

#include "common.h"

namespace p4vs {

constexpr u32 kPortExternType = 0x89;

// The caller holds the device's lock.
void ChangePort(const rt::Update &update);

} // namespace p4vs

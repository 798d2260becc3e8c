// Commands for the captures of capture.h. docs/p4runtime.md has their formats.
#pragma once

#include "common.h"

extern "C" {
#include "capture.h"
}

namespace p4vs {

// Reading an ExternEntry of this type is a command. Its `entry` has the command's name for a type URL.
constexpr u32 kCaptureExternType = 0x88;

// The caller holds the device's lock. Forwarding goes on.
Reply AskCapture(const rt::ExternEntry &command);

} // namespace p4vs

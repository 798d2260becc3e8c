// Commands for the program's extern libraries.
#pragma once

#include "common.h"

namespace p4vs {

// Reading an ExternEntry of this type is a command. Its `entry` has the library's name for a type URL, and the
// request for a value; in the answer, the value is the reply.
constexpr u32 kLibraryExternType = 0x82;

Reply AskLibrary(const rt::ExternEntry &command);

// No packet is on its way while one of these exists. The caller holds the device's lock.
struct ForwardingPaused {
    ForwardingPaused() {
        forwarder_pause();
    }
    ~ForwardingPaused() {
        forwarder_resume();
    }
};

} // namespace p4vs

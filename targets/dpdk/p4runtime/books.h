// The server's part of the books that drops.h keeps: what passed between the datapath and its controllers.
#pragma once

#include "common.h"

#include <atomic>

namespace p4vs {

// A controller accounts for its own packets, but cannot know what became of those of the ones before it.
struct ControllerTraffic {
    std::atomic<u64> packet_ins{0}, packet_outs{0};
    std::atomic<u64> earlier_packet_ins{0}, earlier_packet_outs{0};

    void BeginTerm() {
        earlier_packet_ins = packet_ins.load();
        u64 released = books_total().released;
        earlier_packet_outs = packet_outs - std::min<u64>(released, packet_outs);
    }
};

inline ControllerTraffic controller_traffic;

// The program's reasons go by their cell's number.
inline std::string DropName(unsigned reason) {
    return reason < DROP_REASON_COUNT ? drop_names[reason] : std::to_string(int(reason) - DROP_FIRST_EVENT);
}

} // namespace p4vs

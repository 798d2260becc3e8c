// Multicast groups, as P4Runtime writes and reads them.
#pragma once

#include "common.h"

#include <map>

namespace p4vs {

class Replication {
  public:
    explicit Replication(bool forwards) : forwards_(forwards) {}

    void Write(rt::Update::Type type, const rt::PacketReplicationEngineEntry &entry);
    Reply Read(const rt::PacketReplicationEngineEntry &filter) const;
    void Reset();

  private:
    const bool forwards_; // whether packets see these groups
    std::map<u32, rt::MulticastGroupEntry> groups_;
};

} // namespace p4vs

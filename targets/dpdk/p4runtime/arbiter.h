// Decides which client of each role is primary, and tells them.
#pragma once

#include "connection.h"

#include <map>
#include <set>

namespace p4vs {

class Arbiter {
  public:
    // Throws an error that ends the client's stream.
    void Update(Connection *connection, const rt::MasterArbitrationUpdate &update);
    void Leave(Connection *connection);

    void RequirePrimary(const std::string &role, const rt::Uint128 *election_id);
    bool IsPrimary(const Connection *connection);
    // Returns false if a primary's queue had no room.
    bool SendToPrimaries(const rt::StreamMessageResponse &message, bool more_follow = false);

  private:
    struct Role {
        ElectionId highest; // ever seen: a lower one is not promoted when its owner leaves
        Connection *primary = nullptr;
        std::set<Connection *> connections;
    };

    void Advise(const Role &role, Connection *connection);
    void AdviseAll(const Role &role);

    std::mutex mutex_;
    std::map<std::string, Role> roles_;
};

} // namespace p4vs

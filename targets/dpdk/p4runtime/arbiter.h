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

    // Throws unless this is the primary. It then stays so for as long as the result is held.
    [[nodiscard]] std::unique_lock<std::mutex> AsPrimary(const std::string &role, const rt::Uint128 *election_id);
    bool IsPrimary(const Connection *connection);
    enum class Delivery { kSent, kNoRoom, kNoPrimary };
    Delivery SendToPrimaries(const rt::StreamMessageResponse &message, bool more_follow = false);

  private:
    struct Role {
        ElectionId highest; // ever seen: a lower one is not promoted when its owner leaves
        Connection *primary = nullptr;
        std::set<Connection *> connections;
    };

    void Advise(const Role &role, Connection *connection);
    void AdviseAll(const Role &role);

    std::mutex term_; // taken before mutex_, so that an old primary's write ends before a new one is named
    std::mutex mutex_;
    std::map<std::string, Role> roles_{{"", {}}}; // named roles never crowd out the default one
};

} // namespace p4vs

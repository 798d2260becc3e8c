#include "arbiter.h"

#include "books.h"

namespace p4vs {

constexpr size_t kMaxNamedRoles = 16, kMaxClientsInARole = 16;

void Arbiter::Update(Connection *connection, const rt::MasterArbitrationUpdate &update) {
    std::lock_guard term(term_);
    std::lock_guard lock(mutex_);
    const std::string &name = update.role().name();
    if (connection->role && (update.device_id() != kDeviceId || *connection->role != name))
        throw Error{Code::FAILED_PRECONDITION, "a stream cannot change its device or its role"};
    if (update.device_id() != kDeviceId)
        throw Error{Code::NOT_FOUND, "the only device is 1"};
    if (update.role().has_config() || update.role().id())
        throw Error{Code::INVALID_ARGUMENT, "a role has only a name here, and full access"};
    if (!roles_.count(name) && roles_.size() > kMaxNamedRoles)
        throw Error{Code::RESOURCE_EXHAUSTED, "there are 16 named roles already"};

    Role &role = roles_[name];
    ElectionId id;
    if (update.has_election_id())
        id.emplace(update.election_id().high(), update.election_id().low());
    for (const Connection *other : role.connections)
        if (other != connection && id && other->election_id == id)
            throw Error{Code::INVALID_ARGUMENT, "another client has this election id"};
    if (!connection->role && role.connections.size() >= kMaxClientsInARole)
        throw Error{Code::RESOURCE_EXHAUSTED, "this role has 16 clients already"};

    connection->role = name;
    connection->election_id = id;
    role.connections.insert(connection);
    if (id && id >= role.highest) {
        if (role.primary != connection && name.empty())
            controller_traffic.BeginTerm();
        role.highest = id;
        role.primary = connection;
    } else if (role.primary == connection) {
        role.primary = nullptr;
    } else {
        return Advise(role, connection);
    }
    AdviseAll(role);
}

void Arbiter::Leave(Connection *connection) {
    std::lock_guard lock(mutex_);
    if (!connection->role)
        return;
    Role &role = roles_.at(*connection->role);
    role.connections.erase(connection);
    if (role.primary == connection) {
        role.primary = nullptr;
        AdviseAll(role);
    }
}

void Arbiter::Advise(const Role &role, Connection *connection) {
    rt::StreamMessageResponse message;
    rt::MasterArbitrationUpdate *update = message.mutable_arbitration();
    update->set_device_id(kDeviceId);
    if (!connection->role->empty())
        update->mutable_role()->set_name(*connection->role);
    if (role.highest) {
        update->mutable_election_id()->set_high(role.highest->first);
        update->mutable_election_id()->set_low(role.highest->second);
    }
    update->mutable_status()->set_code(role.primary == connection ? Code::OK
                                       : role.primary             ? Code::ALREADY_EXISTS
                                                                  : Code::NOT_FOUND);
    connection->Send(std::move(message));
}

void Arbiter::AdviseAll(const Role &role) {
    bool tickets_come_back = false;
    for (const auto &other : roles_)
        tickets_come_back |= other.second.primary && other.second.primary->returns_tickets;
    miss_queue_enable(tickets_come_back);
    for (Connection *connection : role.connections)
        Advise(role, connection);
}

std::unique_lock<std::mutex> Arbiter::AsPrimary(const std::string &name, const rt::Uint128 *id) {
    std::unique_lock term(term_);
    std::lock_guard lock(mutex_);
    auto role = roles_.find(name);
    if (role == roles_.end())
        throw Error{Code::NOT_FOUND, "no client has had this role"};
    if (!role->second.primary || !id || role->second.highest != std::pair(id->high(), id->low()))
        throw Error{Code::PERMISSION_DENIED, "only the primary may do this; claim a higher election id on a stream"};
    return term;
}

bool Arbiter::IsPrimary(const Connection *connection) {
    std::lock_guard lock(mutex_);
    return connection->role && roles_.at(*connection->role).primary == connection;
}

Arbiter::Delivery Arbiter::SendToPrimaries(const rt::StreamMessageResponse &message, bool more_follow) {
    std::lock_guard lock(mutex_);
    bool any = false, sent = true;
    for (const auto &role : roles_) {
        if (role.second.primary) {
            any = true;
            sent &= role.second.primary->Send(message, more_follow);
        }
    }
    controller_traffic.packet_ins += any && sent && message.has_packet();
    return !any ? Delivery::kNoPrimary : sent ? Delivery::kSent : Delivery::kNoRoom;
}

} // namespace p4vs

#include "replication.h"

#include <set>

namespace p4vs {
namespace {

const rt::MulticastGroupEntry &GroupIn(const rt::PacketReplicationEngineEntry &entry) {
    if (entry.has_clone_session_entry())
        throw Error{Code::UNIMPLEMENTED, "this target has no clone sessions"};
    if (!entry.has_multicast_group_entry())
        throw Error{Code::INVALID_ARGUMENT, "the entry names no multicast group"};
    return entry.multicast_group_entry();
}

// Also makes the group's byte strings canonical.
std::vector<replica> DecodeReplicas(rt::MulticastGroupEntry *group) {
    std::vector<replica> replicas;
    std::set<std::pair<u32, u32>> seen;
    for (rt::Replica &given : *group->mutable_replicas()) {
        u32 port = given.has_port() ? static_cast<u32>(DecodeBytes(given.port(), 32, "a port")) : given.egress_port();
        if (given.port_kind_case() == rt::Replica::PORT_KIND_NOT_SET)
            given.set_egress_port(0); // an older client cannot tell port 0 from none
        if (port >= P4_DROP_PORT || given.instance() > UINT16_MAX)
            throw Error{Code::INVALID_ARGUMENT, "a replica needs a port below 511 and an instance below 65536"};
        if (!seen.emplace(port, given.instance()).second)
            throw Error{Code::INVALID_ARGUMENT, "two replicas have the same port and instance"};
        if (given.backup_replicas_size())
            throw Error{Code::UNIMPLEMENTED, "this target has no backup replicas"};
        if (given.has_port())
            given.set_port(EncodeBytes(port));
        replicas.push_back({static_cast<u16>(port), static_cast<u16>(given.instance())});
    }
    return replicas;
}

} // namespace

void Replication::Write(rt::Update::Type type, const rt::PacketReplicationEngineEntry &entry) {
    rt::MulticastGroupEntry group = GroupIn(entry);
    u32 id = group.multicast_group_id();
    std::string name = "multicast group " + std::to_string(id);
    if (!id || id >= MULTICAST_GROUP_LIMIT)
        throw Error{Code::INVALID_ARGUMENT, name + ": the id must be from 1 to 65535"};
    if (type == rt::Update::INSERT && groups_.count(id))
        throw Error{Code::ALREADY_EXISTS, name + " exists already"};
    if (type != rt::Update::INSERT && !groups_.count(id))
        throw Error{Code::NOT_FOUND, name + " does not exist"};
    if (type == rt::Update::DELETE) {
        if (forwards_)
            multicast_delete(id);
        groups_.erase(id);
        return;
    }
    std::vector<replica> replicas = DecodeReplicas(&group);
    if (forwards_ && !multicast_set(id, replicas.data(), replicas.size()))
        throw Error{Code::RESOURCE_EXHAUSTED, "no memory for " + name};
    groups_[id] = std::move(group);
}

Reply Replication::Read(const rt::PacketReplicationEngineEntry &filter) const {
    if (filter.has_clone_session_entry() && !filter.clone_session_entry().session_id())
        return {};
    u32 wanted = GroupIn(filter).multicast_group_id();
    if (wanted && !groups_.count(wanted))
        throw Error{Code::NOT_FOUND, "multicast group " + std::to_string(wanted) + " does not exist"};
    std::vector<rt::MulticastGroupEntry> groups;
    for (const auto &[id, group] : groups_)
        if (!wanted || id == wanted)
            groups.push_back(group);
    return ReplyWith(std::move(groups), [](const auto &group, const AddEntity &add) {
        *add()->mutable_packet_replication_engine_entry()->mutable_multicast_group_entry() = group;
    });
}

void Replication::Reset() {
    for (const auto &group : groups_)
        if (forwards_)
            multicast_delete(group.first);
    groups_.clear();
}

} // namespace p4vs

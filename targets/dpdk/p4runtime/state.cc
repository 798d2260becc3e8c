#include "state.h"

namespace p4vs {
namespace {

[[noreturn]] void RefuseEntity(const rt::Entity &entity) {
    if (entity.entity_case() == rt::Entity::ENTITY_NOT_SET)
        throw Error{Code::INVALID_ARGUMENT, "the entity is empty"};
    throw Error{Code::UNIMPLEMENTED,
                "this target has no " + rt::Entity::descriptor()->FindFieldByNumber(entity.entity_case())->name()};
}

// Whether this is a wildcard read of a kind that we lack and the program does not use either.
// A client that reads the whole state asks for every kind.
bool AsksForNothing(const info::P4Info &p4info, const rt::Entity &entity) {
    switch (entity.entity_case()) {
    case rt::Entity::kActionProfileMember:
        return !entity.action_profile_member().action_profile_id() && p4info.action_profiles().empty();
    case rt::Entity::kActionProfileGroup:
        return !entity.action_profile_group().action_profile_id() && p4info.action_profiles().empty();
    case rt::Entity::kValueSetEntry:
        return !entity.value_set_entry().value_set_id() && p4info.value_sets().empty();
    case rt::Entity::kDigestEntry:
        return !entity.digest_entry().digest_id() && p4info.digests().empty();
    default:
        return false;
    }
}

} // namespace

State::State(const info::P4Info &p4info, const p4_program &program, p4_table *tables)
    : schema_(p4info, program, tables), replication_(tables == p4_tables) {}

void State::Apply(const rt::Update &update) {
    const rt::Entity &entity = update.entity();
    if (update.type() == rt::Update::UNSPECIFIED || !rt::Update::Type_IsValid(update.type()))
        throw Error{Code::INVALID_ARGUMENT, "an update must be an INSERT, a MODIFY or a DELETE"};
    switch (entity.entity_case()) {
    case rt::Entity::kTableEntry:
        return tables_.Write(update.type(), entity.table_entry());
    case rt::Entity::kDirectCounterEntry:
        return tables_.Write(update.type(), entity.direct_counter_entry());
    case rt::Entity::kCounterEntry:
        return arrays_.Write(update.type(), entity.counter_entry());
    case rt::Entity::kRegisterEntry:
        return arrays_.Write(update.type(), entity.register_entry());
    case rt::Entity::kMeterEntry:
        return arrays_.Write(update.type(), entity.meter_entry());
    case rt::Entity::kDirectMeterEntry:
        return tables_.Write(update.type(), entity.direct_meter_entry());
    case rt::Entity::kPacketReplicationEngineEntry:
        return replication_.Write(update.type(), entity.packet_replication_engine_entry());
    default:
        RefuseEntity(entity);
    }
}

Reply State::Look(const rt::Entity &entity) const {
    switch (entity.entity_case()) {
    case rt::Entity::kTableEntry:
        return tables_.Read(entity.table_entry());
    case rt::Entity::kDirectCounterEntry:
        return tables_.Read(entity.direct_counter_entry());
    case rt::Entity::kCounterEntry:
        return arrays_.Read(entity.counter_entry());
    case rt::Entity::kExternEntry:
        return arrays_.Read(entity.extern_entry());
    case rt::Entity::kRegisterEntry:
        return arrays_.Read(entity.register_entry());
    case rt::Entity::kMeterEntry:
        return arrays_.Read(entity.meter_entry());
    case rt::Entity::kDirectMeterEntry:
        return tables_.Read(entity.direct_meter_entry());
    case rt::Entity::kPacketReplicationEngineEntry:
        return replication_.Read(entity.packet_replication_engine_entry());
    default:
        if (AsksForNothing(schema_.p4info, entity))
            return {};
        RefuseEntity(entity);
    }
}

void State::Reset() {
    tables_.Reset();
    replication_.Reset();
    arrays_.Reset();
    rcu_reclaim();
}

} // namespace p4vs

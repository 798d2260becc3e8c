#include "device.h"

#include "statistics.h"

#include <google/protobuf/util/message_differencer.h>

namespace p4vs {
namespace {

using SetRequest = rt::SetForwardingPipelineConfigRequest;
using GetRequest = rt::GetForwardingPipelineConfigRequest;

template <class Items, class Handler>
std::vector<Error> Outcomes(const Items &items, Handler handle) {
    std::vector<Error> outcomes;
    outcomes.reserve(items.size());
    for (const auto &item : items) {
        try {
            handle(item);
            outcomes.push_back({Code::OK, ""});
        } catch (Error &error) {
            outcomes.push_back(std::move(error));
        }
    }
    return outcomes;
}

[[noreturn]] void RefuseEntity(const rt::Entity &entity) {
    if (entity.entity_case() == rt::Entity::ENTITY_NOT_SET)
        throw Error{Code::INVALID_ARGUMENT, "the entity is empty"};
    throw Error{Code::UNIMPLEMENTED,
                "this target has no " + rt::Entity::descriptor()->FindFieldByNumber(entity.entity_case())->name()};
}

} // namespace

Device::Device(info::P4Info p4info, std::string device_config)
    : schema(std::move(p4info)), device_config_(std::move(device_config)) {}

void Device::Apply(const rt::Update &update) {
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
    case rt::Entity::kPacketReplicationEngineEntry:
        return replication_.Write(update.type(), entity.packet_replication_engine_entry());
    default:
        RefuseEntity(entity);
    }
}

Reply Device::Look(const rt::Entity &entity) {
    std::lock_guard lock(mutex_);
    switch (entity.entity_case()) {
    case rt::Entity::kTableEntry:
        return tables_.Read(entity.table_entry());
    case rt::Entity::kDirectCounterEntry:
        return tables_.Read(entity.direct_counter_entry());
    case rt::Entity::kCounterEntry:
        return arrays_.Read(entity.counter_entry());
    case rt::Entity::kRegisterEntry:
        return arrays_.Read(entity.register_entry());
    case rt::Entity::kPacketReplicationEngineEntry:
        return replication_.Read(entity.packet_replication_engine_entry());
    case rt::Entity::kExternEntry:
        return ReadStatistics(entity.extern_entry(), unsent_packet_ins);
    default:
        RefuseEntity(entity);
    }
}

std::vector<Error> Device::Write(const rt::WriteRequest &request) {
    if (request.atomicity() != rt::WriteRequest::CONTINUE_ON_ERROR)
        throw Error{Code::UNIMPLEMENTED, "the only atomicity is CONTINUE_ON_ERROR"};
    std::lock_guard lock(mutex_);
    std::vector<Error> outcomes = Outcomes(request.updates(), [this](const rt::Update &update) { Apply(update); });
    rcu_reclaim();
    return outcomes;
}

std::vector<Error> Device::Read(const rt::ReadRequest &request, const AddEntity &add) {
    return Outcomes(request.entities(), [&](const rt::Entity &entity) { Look(entity)(add); });
}

void Device::Verify(const rt::ForwardingPipelineConfig &config) const {
    google::protobuf::util::MessageDifferencer comparison;
    comparison.IgnoreField(info::P4Info::descriptor()->FindFieldByName("pkg_info"));
    bool same_code = config.p4_device_config().empty() || config.p4_device_config() == device_config_;
    if (!same_code || !comparison.Compare(config.p4info(), schema.p4info))
        throw Error{Code::INVALID_ARGUMENT,
                    "this datapath is compiled for another program; give it its own P4Info and device config, "
                    "which GetForwardingPipelineConfig returns"};
}

void Device::SetConfig(const SetRequest &request) {
    if (request.action() == SetRequest::VERIFY_AND_SAVE)
        throw Error{Code::UNIMPLEMENTED, "this target cannot save a config for later; use VERIFY_AND_COMMIT"};
    if (request.action() == SetRequest::COMMIT)
        throw Error{Code::INVALID_ARGUMENT, "there is no saved config to commit"};
    if (request.action() == SetRequest::UNSPECIFIED || !SetRequest::Action_IsValid(request.action()))
        throw Error{Code::INVALID_ARGUMENT, "the request needs an action"};
    Verify(request.config());
    if (request.action() == SetRequest::VERIFY)
        return;
    std::lock_guard lock(mutex_);
    cookie_ = request.config().has_cookie() ? std::optional(request.config().cookie().cookie()) : std::nullopt;
    if (request.action() == SetRequest::RECONCILE_AND_COMMIT)
        return;
    tables_.Reset();
    replication_.Reset();
    rcu_reclaim();
    arrays_.Reset();
}

rt::ForwardingPipelineConfig Device::GetConfig(GetRequest::ResponseType type) {
    if (!GetRequest::ResponseType_IsValid(type))
        throw Error{Code::INVALID_ARGUMENT, "unknown response type"};
    rt::ForwardingPipelineConfig config;
    if (type == GetRequest::ALL || type == GetRequest::P4INFO_AND_COOKIE)
        *config.mutable_p4info() = schema.p4info;
    if (type == GetRequest::ALL || type == GetRequest::DEVICE_CONFIG_AND_COOKIE)
        config.set_p4_device_config(device_config_);
    std::lock_guard lock(mutex_);
    if (cookie_)
        config.mutable_cookie()->set_cookie(*cookie_);
    return config;
}

rt::IdleTimeoutNotification Device::Tick() {
    std::lock_guard lock(mutex_);
    for (unsigned i = 0; i < p4_compiled.table_count; i++)
        p4_table_reorder(&p4_tables[i]);
    rcu_reclaim();
    rt::IdleTimeoutNotification idle;
    tables_.CollectIdle(&idle);
    idle.set_timestamp(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
    return idle;
}

} // namespace p4vs

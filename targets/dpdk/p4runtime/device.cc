#include "device.h"

#include "capture_commands.h"
#include "library_commands.h"
#include "port_commands.h"
#include "statistics.h"

#include <google/protobuf/util/message_differencer.h>
#include <utility>

namespace p4vs {
namespace {

using SetRequest = rt::SetForwardingPipelineConfigRequest;
using GetRequest = rt::GetForwardingPipelineConfigRequest;

constexpr size_t kMaxEntitiesInOneRead = 1000000; // bounds the copy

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

} // namespace

Device::Device(info::P4Info given, std::string device_config)
    : p4info(std::move(given)), device_config_(std::move(device_config)) {
    *config_.mutable_p4info() = p4info;
}

std::vector<Error> Device::Write(const rt::WriteRequest &request) {
    if (request.atomicity() != rt::WriteRequest::CONTINUE_ON_ERROR)
        throw Error{Code::UNIMPLEMENTED, "the only atomicity is CONTINUE_ON_ERROR"};
    std::lock_guard lock(mutex_);
    std::vector<Error> outcomes = Outcomes(request.updates(), [this](const rt::Update &update) {
        if (update.entity().extern_entry().extern_type_id() == kPortExternType)
            return ChangePort(update);
        awaits_commit_ ? saved_->Apply(update) : live_.Apply(update);
    });
    rcu_reclaim();
    return outcomes;
}

Reply Device::Look(const rt::Entity &entity) const {
    if (entity.extern_entry().extern_type_id() == kLibraryExternType)
        return AskLibrary(entity.extern_entry());
    if (entity.extern_entry().extern_type_id() == kCaptureExternType)
        return AskCapture(entity.extern_entry());
    if (entity.has_extern_entry() && entity.extern_entry().extern_type_id() != kCounterCellsExternType)
        return ReadStatistics(entity.extern_entry());
    return awaits_commit_ ? saved_->Look(entity) : live_.Look(entity);
}

std::vector<Error> Device::Read(const rt::ReadRequest &request, const AddEntity &add) {
    std::vector<Reply> replies;
    size_t copied = 0;
    std::unique_lock lock(mutex_); // once for all entities, so that the request sees each write whole or not at all
    std::vector<Error> outcomes = Outcomes(request.entities(), [&](const rt::Entity &entity) {
        if (copied > kMaxEntitiesInOneRead)
            throw Error{Code::RESOURCE_EXHAUSTED, "the request has read a million entities already; send another"};
        copied += replies.emplace_back(Look(entity)).copied;
    });
    lock.unlock();
    for (const Reply &reply : replies)
        if (reply.copied)
            reply.build(add);
    return outcomes;
}

void Device::Verify(const SetRequest &request) const {
    if (request.action() == SetRequest::UNSPECIFIED || !SetRequest::Action_IsValid(request.action()))
        throw Error{Code::INVALID_ARGUMENT, "the request needs an action"};
    if (request.has_config() == (request.action() == SetRequest::COMMIT))
        throw Error{Code::INVALID_ARGUMENT, "COMMIT takes no config, and every other action needs one"};
    if (!request.has_config())
        return;
    const rt::ForwardingPipelineConfig &config = request.config();
    google::protobuf::util::MessageDifferencer comparison;
    comparison.IgnoreField(info::P4Info::descriptor()->FindFieldByName("pkg_info"));
    bool same_code = config.p4_device_config().empty() || config.p4_device_config() == device_config_;
    if (!same_code || !comparison.Compare(config.p4info(), p4info))
        throw Error{Code::INVALID_ARGUMENT,
                    "this datapath is compiled for another program; give it its own P4Info and device config, "
                    "which GetForwardingPipelineConfig returns"};
}

void Device::DropSaved() {
    if (std::exchange(awaits_commit_, false))
        saved_->Reset();
}

void Device::ResetLive() {
    ForwardingPaused paused; // a library's state must agree with the registers
    live_.Reset();
    libraries_reset();
}

void Device::Commit() {
    if (!awaits_commit_)
        throw Error{Code::NOT_FOUND, "there is no saved config to commit"};
    ResetLive();
    saved_->Replay(&live_);
    DropSaved();
}

void Device::SetConfig(const SetRequest &request) {
    Verify(request);
    if (request.action() == SetRequest::VERIFY)
        return;
    std::lock_guard lock(mutex_);
    if (request.action() == SetRequest::COMMIT)
        return Commit();
    DropSaved();
    if (request.action() == SetRequest::VERIFY_AND_COMMIT)
        ResetLive();
    if (request.action() == SetRequest::VERIFY_AND_SAVE) {
        if (!saved_)
            saved_ = std::make_unique<SavedConfig>(p4info);
        awaits_commit_ = true;
    }
    config_ = request.config();
    config_.clear_p4_device_config();
}

rt::ForwardingPipelineConfig Device::GetConfig(GetRequest::ResponseType type) {
    if (!GetRequest::ResponseType_IsValid(type))
        throw Error{Code::INVALID_ARGUMENT, "unknown response type"};
    std::lock_guard lock(mutex_);
    rt::ForwardingPipelineConfig config = config_;
    if (type != GetRequest::ALL && type != GetRequest::P4INFO_AND_COOKIE)
        config.clear_p4info();
    if (type == GetRequest::ALL || type == GetRequest::DEVICE_CONFIG_AND_COOKIE)
        config.set_p4_device_config(device_config_);
    return config;
}

rt::IdleTimeoutNotification Device::Tick() {
    std::lock_guard lock(mutex_);
    for (unsigned i = 0; i < p4_compiled.table_count; i++)
        p4_table_reorder(&p4_tables[i]);
    captures_expire();
    rcu_reclaim();
    rt::IdleTimeoutNotification idle;
    if (!awaits_commit_) // or the client would hear of entries that it can no longer reach
        live_.CollectIdle(&idle);
    idle.set_timestamp(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
    return idle;
}

} // namespace p4vs

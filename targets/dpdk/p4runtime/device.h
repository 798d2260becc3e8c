// The switch's config and forwarding state behind one lock, which makes this the tables' only writer.
#pragma once

#include "saved_config.h"

#include <atomic>
#include <memory>
#include <mutex>

namespace p4vs {

class Device {
  public:
    Device(info::P4Info p4info, std::string device_config);

    // The outcome of each update or entity, in order. When Write returns, no packet still sees what it replaced.
    std::vector<Error> Write(const rt::WriteRequest &request);
    std::vector<Error> Read(const rt::ReadRequest &request, const AddEntity &add);
    void SetConfig(const rt::SetForwardingPipelineConfigRequest &request);
    rt::ForwardingPipelineConfig GetConfig(rt::GetForwardingPipelineConfigRequest::ResponseType type);

    // Housekeeping, a few times a second. Returns the entries that have gone idle.
    rt::IdleTimeoutNotification Tick();

    const info::P4Info p4info;

  private:
    Reply Look(const rt::Entity &entity) const;
    void Verify(const rt::SetForwardingPipelineConfigRequest &request) const;
    void Commit();
    void ResetLive();
    void DropSaved();

    const std::string device_config_;
    std::mutex mutex_;
    rt::ForwardingPipelineConfig config_; // as a client last set it, without the device config
    State live_{p4info, p4_compiled, p4_tables};
    std::unique_ptr<SavedConfig> saved_; // made when first needed, and then kept
    bool awaits_commit_ = false;
};

} // namespace p4vs

// The switch's forwarding state behind one lock, which makes this the tables' only writer.
#pragma once

#include "arrays.h"
#include "replication.h"
#include "table_entries.h"

#include <atomic>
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

    const Schema schema;
    std::atomic<u64> unsent_packet_ins{0};

  private:
    void Apply(const rt::Update &update);
    Reply Look(const rt::Entity &entity);
    void Verify(const rt::ForwardingPipelineConfig &config) const;

    const std::string device_config_;
    std::mutex mutex_;
    std::optional<u64> cookie_;
    TableEntries tables_{schema};
    Arrays arrays_{schema};
    Replication replication_;
};

} // namespace p4vs

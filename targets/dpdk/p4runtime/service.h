// P4Runtime's six calls.
#pragma once

#include "arbiter.h"
#include "device.h"
#include "p4/v1/p4runtime.grpc.pb.h"
#include "packet_header.h"

namespace p4vs {

class Service final : public rt::P4Runtime::Service {
  public:
    Service(info::P4Info p4info, std::string device_config);
    ~Service() override;

  private:
    using Context = grpc::ServerContext;
    using Stream = grpc::ServerReaderWriter<rt::StreamMessageResponse, rt::StreamMessageRequest>;

    grpc::Status Write(Context *, const rt::WriteRequest *, rt::WriteResponse *) override;
    grpc::Status Read(Context *, const rt::ReadRequest *, grpc::ServerWriter<rt::ReadResponse> *) override;
    grpc::Status SetForwardingPipelineConfig(Context *, const rt::SetForwardingPipelineConfigRequest *,
                                             rt::SetForwardingPipelineConfigResponse *) override;
    grpc::Status GetForwardingPipelineConfig(Context *, const rt::GetForwardingPipelineConfigRequest *,
                                             rt::GetForwardingPipelineConfigResponse *) override;
    grpc::Status StreamChannel(Context *, Stream *) override;
    grpc::Status Capabilities(Context *, const rt::CapabilitiesRequest *, rt::CapabilitiesResponse *) override;

    void HandleStreamMessage(Context *context, Connection *connection, const rt::StreamMessageRequest &request);
    void PacketOut(Context *context, const rt::PacketOut &packet);
    void PacketIn(const u8 *frame, u32 length, u32 ticket, bool more_follow);
    void RelayPacketIns();
    void KeepHouse();

    Device device_;
    Arbiter arbiter_;
    const PacketHeader packet_in_, packet_out_;
    std::atomic<bool> stopping_{false};
    std::thread relay_, housekeeper_;
};

} // namespace p4vs

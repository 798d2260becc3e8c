#include "service.h"

#include "books.h"
#include "packet_batch.h"

#include <algorithm>

namespace p4vs {
namespace {

using namespace std::chrono_literals;

constexpr size_t kReadResponseBytes = 1 << 20;
constexpr size_t kLongestEcho = 1 << 20; // a stock client ends the stream at a message over 4 MB
constexpr int kRelayWaitMs = 50;
constexpr auto kTickInterval = 50ms;
// A client sends this gRPC header to promise that it returns each packet-in's ticket.
constexpr char kReturnsTickets[] = "p4vs-returns-tickets";

template <class Call>
grpc::Status Guarded(Call call) {
    try {
        return call();
    } catch (const Error &error) {
        return {error.code, error.message};
    }
}

void RequireDevice(u64 id) {
    if (id != kDeviceId)
        throw Error{Code::NOT_FOUND, "the only device is 1"};
}

template <class Request>
std::unique_lock<std::mutex> AsPrimary(Arbiter &arbiter, const Request &request) {
    RequireDevice(request.device_id());
    return arbiter.AsPrimary(request.role(), request.has_election_id() ? &request.election_id() : nullptr);
}

// If any item failed: UNKNOWN, with one p4.v1.Error for each item in the details.
grpc::Status BatchStatus(const std::vector<Error> &outcomes) {
    auto failed = std::find_if(outcomes.begin(), outcomes.end(), [](const Error &e) { return e.code != Code::OK; });
    if (failed == outcomes.end())
        return grpc::Status::OK;
    google::rpc::Status details;
    details.set_code(Code::UNKNOWN);
    details.set_message(failed->message);
    for (const Error &outcome : outcomes) {
        rt::Error error;
        error.set_canonical_code(outcome.code);
        error.set_message(outcome.message);
        details.add_details()->PackFrom(error);
    }
    return {Code::UNKNOWN, details.message(), details.SerializeAsString()};
}

rt::StreamMessageResponse StreamErrorFor(const rt::StreamMessageRequest &request, const Error &cause) {
    rt::StreamMessageResponse message;
    rt::StreamError *error = message.mutable_error();
    error->set_canonical_code(cause.code);
    error->set_message(cause.message);
    if (request.has_packet() && request.ByteSizeLong() > kLongestEcho)
        error->mutable_packet_out();
    else if (request.has_packet())
        *error->mutable_packet_out()->mutable_packet_out() = request.packet();
    else if (request.has_digest_ack())
        *error->mutable_digest_list_ack()->mutable_digest_list_ack() = request.digest_ack();
    else
        *error->mutable_other()->mutable_other() = request.other();
    return message;
}

} // namespace

Service::Service(info::P4Info p4info, std::string device_config)
    : device_(std::move(p4info), std::move(device_config)), packet_in_(device_.p4info, "packet_in"),
      packet_out_(device_.p4info, "packet_out"), relay_([this] { RelayPacketIns(); }),
      housekeeper_([this] { KeepHouse(); }) {}

Service::~Service() {
    stopping_ = true;
    relay_.join();
    housekeeper_.join();
}

grpc::Status Service::Write(Context *, const rt::WriteRequest *request, rt::WriteResponse *) {
    return Guarded([&] {
        auto term = AsPrimary(arbiter_, *request);
        return BatchStatus(device_.Write(*request));
    });
}

grpc::Status Service::Read(Context *, const rt::ReadRequest *request, grpc::ServerWriter<rt::ReadResponse> *writer) {
    return Guarded([&] {
        RequireDevice(request->device_id());
        rt::ReadResponse response;
        size_t bytes = 0;
        std::vector<Error> outcomes = device_.Read(*request, [&] {
            if (response.entities_size() &&
                (bytes += response.entities().rbegin()->ByteSizeLong()) > kReadResponseBytes) {
                if (!writer->Write(response))
                    throw Error{Code::CANCELLED, "the client stopped reading"};
                response.Clear();
                bytes = 0;
            }
            return response.add_entities();
        });
        writer->Write(response);
        return BatchStatus(outcomes);
    });
}

grpc::Status Service::SetForwardingPipelineConfig(Context *, const rt::SetForwardingPipelineConfigRequest *request,
                                                  rt::SetForwardingPipelineConfigResponse *) {
    return Guarded([&] {
        auto term = AsPrimary(arbiter_, *request);
        device_.SetConfig(*request);
        return grpc::Status::OK;
    });
}

grpc::Status Service::GetForwardingPipelineConfig(Context *, const rt::GetForwardingPipelineConfigRequest *request,
                                                  rt::GetForwardingPipelineConfigResponse *response) {
    return Guarded([&] {
        RequireDevice(request->device_id());
        *response->mutable_config() = device_.GetConfig(request->response_type());
        return grpc::Status::OK;
    });
}

grpc::Status Service::Capabilities(Context *, const rt::CapabilitiesRequest *, rt::CapabilitiesResponse *response) {
    response->set_p4runtime_api_version("1.4.1");
    return grpc::Status::OK;
}

grpc::Status Service::StreamChannel(Context *context, Stream *stream) {
    bool takes_batches = context->client_metadata().count(kBatchHeader);
    if (takes_batches)
        context->AddInitialMetadata(kBatchHeader, "1");
    Connection connection(
        [stream](const rt::StreamMessageResponse &message, bool more_follow) {
            return stream->Write(message, more_follow ? grpc::WriteOptions().set_buffer_hint() : grpc::WriteOptions());
        },
        context->client_metadata().count(kReturnsTickets), takes_batches);
    grpc::Status status = Guarded([&] {
        for (rt::StreamMessageRequest request; stream->Read(&request);)
            HandleStreamMessage(context, &connection, request);
        return grpc::Status::OK;
    });
    arbiter_.Leave(&connection);
    return status;
}

void Service::HandleStreamMessage(Context *context, Connection *connection, const rt::StreamMessageRequest &request) {
    if (request.has_arbitration())
        return arbiter_.Update(connection, request.arbitration());
    try {
        if (!arbiter_.IsPrimary(connection))
            throw Error{Code::PERMISSION_DENIED, "only the primary may send this"};
        if (request.other().type_url() == kBatchType) {
            for (const auto &part : Unbatch(request.other().value()))
                HandleStreamMessage(context, connection, part);
            return;
        }
        if (request.update_case() == rt::StreamMessageRequest::UPDATE_NOT_SET)
            throw Error{Code::INVALID_ARGUMENT, "the message is empty"};
        if (request.has_digest_ack() && device_.p4info.digests().empty())
            throw Error{Code::INVALID_ARGUMENT, "P4Info has no digest"};
        if (!request.has_packet())
            throw Error{Code::UNIMPLEMENTED, "this target takes only arbitration and packets on the stream"};
        PacketOut(context, request.packet());
    } catch (const Error &error) {
        connection->Send(StreamErrorFor(request, error));
    }
}

void Service::PacketOut(Context *context, const rt::PacketOut &packet) {
    u32 ticket;
    u16 in_port;
    std::string frame = packet_out_.Decode(packet, &ticket, &in_port);
    // Waiting here slows the client down through gRPC's flow control, and loses nothing.
    for (;; std::this_thread::sleep_for(100us)) {
        packet_out_result result =
            cpu_port_packet_out(reinterpret_cast<const u8 *>(frame.data()), frame.size(), ticket, in_port);
        if (result == PACKET_OUT_TOO_LONG)
            throw Error{Code::INVALID_ARGUMENT, "the packet-out is longer than the longest frame"};
        controller_traffic.packet_outs += result == PACKET_OUT_QUEUED;
        if (result == PACKET_OUT_QUEUED || context->IsCancelled())
            return;
    }
}

void Service::PacketIn(const u8 *frame, u32 length, u32 ticket, bool more_follow) {
    rt::StreamMessageResponse message;
    packet_in_.Encode(frame, length, ticket, message.mutable_packet());
    if (auto delivery = arbiter_.SendToPrimaries(message, more_follow); delivery != Arbiter::Delivery::kSent)
        cpu_port_count_unsent(delivery == Arbiter::Delivery::kNoRoom ? DROP_CONTROLLER_NOT_READING
                                                                     : DROP_NO_CONTROLLER);
}

void Service::RelayPacketIns() {
    packet_in_handler *relay = [](void *self, const u8 *frame, u32 length, u32 ticket, bool more_follow) {
        static_cast<Service *>(self)->PacketIn(frame, length, ticket, more_follow);
    };
    while (!stopping_)
        cpu_port_take_packet_ins(kRelayWaitMs, relay, this);
}

void Service::KeepHouse() {
    for (; !stopping_; std::this_thread::sleep_for(kTickInterval)) {
        rt::StreamMessageResponse message;
        *message.mutable_idle_timeout_notification() = device_.Tick();
        if (message.idle_timeout_notification().table_entry_size())
            arbiter_.SendToPrimaries(message);
    }
}

} // namespace p4vs

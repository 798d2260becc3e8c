// The whole datapath, started as ever, but libFuzzer takes the place of gRPC and of the forwarding loop.
//
// One thread does everything, so that an input does the same each time. For that it reaches into the service's
// private members, which -fno-access-control allows.

#include "capture_commands.h"
#include "server.h"
#include "service.h"
#include "steps.h"

extern "C" {
#include "datapath.h"
#include "frames.h"
int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*check)(const u8 *, size_t));
}

#include <csignal>
#include <fstream>
#include <iterator>

namespace p4vs::fuzz {

bool frames_only;

namespace {

constexpr u64 kBetweenFrames = 300'000, kLateBy = 20'000'000'000; // nanoseconds
constexpr u64 kElectionHigh = 2;                                  // as in steps.py
constexpr size_t kInputsForALongOne = 32;

int fuzzer_argc;
char **fuzzer_argv;
Service *service;
Connection *streams[2];
std::vector<u32> tickets, captures;

std::string Contents(const char *path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

// What a client would have to read.
bool Deliver(const google::protobuf::Message &answer) {
    std::unique_ptr<google::protobuf::Message> copy(answer.New());
    if (!copy->ParseFromString(answer.SerializeAsString())) {
        fprintf(stderr, "no client could read this answer: %s\n", answer.DebugString().c_str());
        abort();
    }
    return true;
}

void Forward(u64 nanoseconds) {
    frames_forward(nanoseconds);
    static bool any;
    packet_in_handler *relay = [](void *, const u8 *frame, u32 length, u32 ticket, bool more_follow) {
        any = true;
        tickets.push_back(ticket);
        service->PacketIn(frame, length, ticket, more_follow);
    };
    do {
        any = false;
        cpu_port_take_packet_ins(0, relay, nullptr);
    } while (any);
}

void Receive(const std::string &step) {
    if (step.size() < kFramePrefixBytes)
        return;
    const u8 *bytes = reinterpret_cast<const u8 *>(step.data());
    if (bytes[1] & kComesLate)
        Forward(kLateBy);
    frames_add(bytes[0], bytes + kFramePrefixBytes, step.size() - kFramePrefixBytes, bytes[1] & kMendChecksums);
    if (!(bytes[1] & kJoinsNextFrame))
        Forward(kBetweenFrames);
}

void EndStream(Connection *stream) {
    service->arbiter_.Leave(stream);
    stream->role.reset();
    stream->election_id.reset();
}

void Say(Connection *stream, const rt::StreamMessageRequest &request) {
    grpc::ServerContext context;
    try {
        service->HandleStreamMessage(&context, stream, request);
    } catch (const Error &) {
        EndStream(stream);
    }
    Forward(0);
}

// A capture's id is not known ahead, so 0 stands for the one that the input started last.
void Read(rt::ReadRequest request) {
    for (rt::Entity &entity : *request.mutable_entities())
        if (entity.extern_entry().extern_type_id() == kCaptureExternType && !entity.extern_entry().extern_id())
            entity.mutable_extern_entry()->set_extern_id(captures.empty() ? 0 : captures.back());
    constexpr unsigned kPatience = 300; // entities; then the client stops reading
    rt::ReadResponse response;
    try {
        service->device_.Read(request, [&] {
            if (unsigned(response.entities_size()) == kPatience)
                throw Error{Code::CANCELLED, "the client stopped reading"};
            return response.add_entities();
        });
    } catch (const Error &) {
    }
    Deliver(response);
    for (const rt::Entity &entity : response.entities())
        if (entity.extern_entry().extern_type_id() == kCaptureExternType)
            captures.push_back(entity.extern_entry().extern_id());
}

// A P4Info that is left out stands for the right one, which would be most of the input.
void SetConfig(rt::SetForwardingPipelineConfigRequest request) {
    if (request.has_config() && !request.config().has_p4info())
        *request.mutable_config()->mutable_p4info() = service->device_.p4info;
    service->SetForwardingPipelineConfig(nullptr, &request, nullptr);
}

bool NamesEveryCell(const rt::Entity &entity) {
    return (entity.has_counter_entry() && !entity.counter_entry().has_index()) ||
           (entity.has_meter_entry() && !entity.meter_entry().has_index()) ||
           (entity.has_register_entry() && !entity.register_entry().has_index());
}

// Such a request takes as long as hundreds of others.
bool WalksTheArrays(Kind kind, const google::protobuf::Message &request) {
    using Config = rt::SetForwardingPipelineConfigRequest;
    bool walks = false;
    if (kind == kWrite)
        for (const rt::Update &update : static_cast<const rt::WriteRequest &>(request).updates())
            walks |= NamesEveryCell(update.entity());
    if (kind == kRead)
        for (const rt::Entity &entity : static_cast<const rt::ReadRequest &>(request).entities())
            walks |= NamesEveryCell(entity);
    if (kind == kSetConfig) {
        Config::Action action = static_cast<const Config &>(request).action();
        walks = action == Config::COMMIT || action == Config::VERIFY_AND_COMMIT || action == Config::VERIFY_AND_SAVE;
    }
    return walks;
}

void Take(const Step &step, bool may_take_long) {
    auto request = NewRequest(step.kind);
    if (!request)
        return Receive(step.bytes);
    if (!request->ParseFromString(step.bytes) || (!may_take_long && WalksTheArrays(step.kind, *request)))
        return;
    if (step.kind == kWrite) {
        service->Write(nullptr, static_cast<rt::WriteRequest *>(request.get()), nullptr);
    } else if (step.kind == kRead) {
        Read(static_cast<rt::ReadRequest &>(*request));
    } else if (step.kind == kSetConfig) {
        SetConfig(static_cast<rt::SetForwardingPipelineConfigRequest &>(*request));
    } else if (step.kind == kGetConfig) {
        rt::GetForwardingPipelineConfigResponse response;
        auto *asked = static_cast<rt::GetForwardingPipelineConfigRequest *>(request.get());
        service->GetForwardingPipelineConfig(nullptr, asked, &response);
    } else {
        Say(streams[step.kind == kOtherStream], static_cast<rt::StreamMessageRequest &>(*request));
    }
}

void BecomePrimary() {
    rt::StreamMessageRequest claim;
    claim.mutable_arbitration()->set_device_id(kDeviceId);
    claim.mutable_arbitration()->mutable_election_id()->set_high(kElectionHigh);
    Say(streams[0], claim);
}

void LeaveAll() {
    for (Connection *stream : streams)
        EndStream(stream);
    service->arbiter_.roles_ = {{"", {}}};
}

// Counters and meters stay, since a reset of the arrays takes far longer than an input.
void EmptyTheTables() {
    Device &device = service->device_;
    device.DropSaved();
    device.live_.tables_.Reset();
    device.live_.replication_.Reset();
    rcu_reclaim();
}

int Check(const u8 *data, size_t size) {
    if (!frames_only)
        BecomePrimary();
    size_t hash = std::hash<std::string_view>()({reinterpret_cast<const char *>(data), size});
    for (const Step &step : Decode(data, size))
        Take(step, hash % kInputsForALongOne == 0);
    Forward(0);
    for (u32 id : std::exchange(captures, {}))
        capture_stop(id);
    LeaveAll();
    while (!tickets.empty()) {
        for (u32 ticket : std::exchange(tickets, {}))
            frames_release(ticket);
        Forward(0);
    }
    if (!frames_only) {
        Deliver(service->device_.Tick());
        EmptyTheTables();
    }
    frames_finish();
    return 0;
}

void FillTheTables(const std::string &steps) {
    BecomePrimary();
    for (const Step &step : Decode(reinterpret_cast<const u8 *>(steps.data()), steps.size(), false))
        Take(step, true);
    LeaveAll();
}

} // namespace

// The linker sends the runtime's call of p4runtime_start() here.
extern "C" const char *__wrap_p4runtime_start(const p4runtime_options *options) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    google::protobuf::SetLogHandler(nullptr);

    info::P4Info p4info;
    p4info.ParseFromString(Contents(options->p4info_path));
    service = new Service(std::move(p4info), Contents(options->device_config_path));
    service->stopping_ = true;
    service->relay_.join();
    service->housekeeper_.join();
    auto deliver = [](const rt::StreamMessageResponse &message, bool) { return Deliver(message); };
    streams[0] = new Connection(deliver, true, true);
    streams[1] = new Connection(deliver, false, false);
    frames_start();
    if (const char *setup = getenv("P4VS_FUZZ_SETUP")) {
        frames_only = true;
        FillTheTables(Contents(setup));
    }
    exit(LLVMFuzzerRunDriver(&fuzzer_argc, &fuzzer_argv, Check));
}

} // namespace p4vs::fuzz

// The datapath's arguments come first, and libFuzzer's after `---`.
int main(int argc, char **argv) {
    char **split = std::find(argv, argv + argc, std::string("---"));
    p4vs::fuzz::fuzzer_argc = int(argv + argc - split);
    p4vs::fuzz::fuzzer_argv = split;
    std::vector<char *> own(argv, split);
    own.push_back(nullptr);
    *split = argv[0];
    return datapath_main(int(own.size()) - 1, own.data(), nullptr);
}

#include "capture_commands.h"

#include "books.h"

#include <cstring>

namespace p4vs {
namespace {

constexpr size_t kMostBytesARead = 512 << 10;

std::string ReasonNames() {
    std::string names;
    for (unsigned reason = 0; reason < DROP_CODES; reason++)
        names += (reason < DROP_REASON_COUNT || reason >= DROP_FIRST_EVENT ? DropName(reason) : "") + "\n";
    return names;
}

u32 Start(const std::string &text) {
    capture_request request;
    if (text.size() < sizeof request)
        throw Error{Code::INVALID_ARGUMENT, "the capture's request is too short"};
    memcpy(&request, text.data(), sizeof request);
    if (text.size() != sizeof request + size_t{request.instruction_count} * sizeof(filter_instruction))
        throw Error{Code::INVALID_ARGUMENT, "the capture's filter is not as long as its request says"};
    std::vector<filter_instruction> filter(request.instruction_count);
    std::copy(text.begin() + sizeof request, text.end(), reinterpret_cast<char *>(filter.data()));
    u32 id;
    if (const char *refusal = capture_start(&request, filter.data(), &id))
        throw Error{Code::FAILED_PRECONDITION, refusal};
    return id;
}

// How many frames were lost so far, and then records.
std::string Read(u32 id, size_t bytes) {
    u64 lost;
    std::string reply(sizeof lost + bytes, '\0');
    if (!capture_read(id, reinterpret_cast<u8 *>(reply.data()) + sizeof lost, &bytes, &lost))
        throw Error{Code::NOT_FOUND, "the capture has ended: it was not read for 5 s, or the datapath was replaced"};
    memcpy(reply.data(), &lost, sizeof lost);
    reply.resize(sizeof lost + bytes);
    return reply;
}

} // namespace

Reply AskCapture(const rt::ExternEntry &command) {
    const std::string &name = command.entry().type_url();
    u32 id = command.extern_id();
    std::string reply;
    if (name == "reasons")
        reply = ReasonNames();
    else if (name == "start")
        id = Start(command.entry().value());
    else if (name == "read" || name == "renew")
        reply = Read(id, name == "read" ? kMostBytesARead : 0);
    else if (name == "close")
        capture_close(id);
    else if (name == "stop")
        capture_stop(id);
    else
        throw Error{Code::INVALID_ARGUMENT, "a capture's commands are reasons, start, read, renew, close and stop"};
    rt::ExternEntry answer;
    answer.set_extern_type_id(kCaptureExternType);
    answer.set_extern_id(id);
    answer.mutable_entry()->set_value(reply);
    Reply built = ReplyWith(std::vector{std::move(answer)}, [](const rt::ExternEntry &entry, const AddEntity &add) {
        *add()->mutable_extern_entry() = entry;
    });
    built.copied += kMostBytesARead / sizeof(p4_counter); // so that the limit on one read bounds these too
    return built;
}

} // namespace p4vs

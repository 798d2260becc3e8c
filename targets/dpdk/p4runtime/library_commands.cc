#include "library_commands.h"

namespace p4vs {

Reply AskLibrary(const rt::ExternEntry &command) {
    static u8 reply[EXTERN_REPLY_BYTES];
    const std::string &name = command.entry().type_url(), &request = command.entry().value();
    size_t length = 0;
    if (ForwardingPaused paused;
        !libraries_command(name.c_str(), reinterpret_cast<const u8 *>(request.data()), request.size(), reply, &length))
        throw Error{Code::NOT_FOUND, "the program has no extern library of this name that takes commands"};
    rt::ExternEntry answer = command;
    answer.mutable_entry()->set_value(reply, length);
    Reply built = ReplyWith(std::vector{std::move(answer)}, [](const rt::ExternEntry &entry, const AddEntity &add) {
        *add()->mutable_extern_entry() = entry;
    });
    built.copied += length / sizeof(p4_counter); // so that the limit on one read bounds these too
    return built;
}

} // namespace p4vs

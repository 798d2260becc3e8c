#include "port_commands.h"

#include "statistics.h"

extern "C" {
#include "devices.h"
}

#include <cmath>
#include <google/protobuf/struct.pb.h>

namespace p4vs {
namespace {

bool Exists(u32 number) {
    return number < P4_PORT_LIMIT && ports_by_number[number];
}

void Add(const rt::ExternEntry &entry) {
    google::protobuf::Struct content;
    bool is_struct = entry.entry().UnpackTo(&content);
    auto &fields = *content.mutable_fields();
    double label = fields["label"].has_number_value() ? fields["label"].number_value() : -1;
    const std::string &device = fields["device"].string_value();
    if (!is_struct || !(label >= 0 && label <= UINT32_MAX) || label != std::floor(label) || device.empty() ||
        device.find('\0') != std::string::npos)
        throw Error{Code::INVALID_ARGUMENT, "a port needs a Struct with a `label` of 32 bits and a `device`"};
    bool existed = Exists(entry.extern_id());
    if (const char *fault = devices_add(entry.extern_id(), static_cast<u32>(label), device.c_str(),
                                        fields["again"].bool_value() ? OPEN_AGAIN : OPEN_NOW))
        throw Error{existed ? Code::ALREADY_EXISTS : Code::FAILED_PRECONDITION, fault};
}

void Remove(u32 number) {
    if (const char *fault = devices_remove(number))
        throw Error{Exists(number) ? Code::FAILED_PRECONDITION : Code::NOT_FOUND, fault};
    SetDropsAside(number);
}

} // namespace

void ChangePort(const rt::Update &update) {
    if (update.type() == rt::Update::INSERT)
        Add(update.entity().extern_entry());
    else if (update.type() == rt::Update::DELETE)
        Remove(update.entity().extern_entry().extern_id());
    else
        throw Error{Code::INVALID_ARGUMENT, "a port can only be inserted and deleted"};
}

} // namespace p4vs

// What every part of the server needs: the C runtime, the messages, errors and byte strings.
#pragma once

extern "C" {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"
#include "cpu_port.h"
#include "fatal.h"
#include "forwarder.h"
#include "libraries.h"
#include "miss_queue.h"
#include "multicast.h"
#include "port.h"
#include "rcu.h"
#include "table.h"
#pragma GCC diagnostic pop
}

#include "p4/v1/p4runtime.pb.h"

#include <functional>
#include <grpcpp/support/status_code_enum.h>
#include <string>
#include <vector>

namespace p4vs {

namespace rt = p4::v1;
namespace info = p4::config::v1;
using Code = grpc::StatusCode;
using Wide = unsigned __int128;

constexpr u64 kDeviceId = 1;

// Thrown before anything is changed.
struct Error {
    Code code;
    std::string message;
};

using AddEntity = std::function<rt::Entity *()>;

// A read copies what it needs under the device's lock, and builds the messages afterwards.
// So a slow client holds up no write.
struct Reply {
    size_t copied = 0; // entities
    std::function<void(const AddEntity &)> build;
};

template <class Item, class Build>
Reply ReplyWith(std::vector<Item> items, Build build_one) {
    size_t copied = items.size();
    return {copied, [items = std::move(items), build_one](const AddEntity &add) {
                for (const Item &item : items)
                    build_one(item, add);
            }};
}

inline Wide Ones(unsigned bits) {
    return bits >= 128 ? ~Wide{0} : (Wide{1} << bits) - 1;
}

// Any length will do, as long as the value fits.
inline Wide DecodeBytes(const std::string &bytes, unsigned bits, const char *what, Code code = Code::OUT_OF_RANGE) {
    Wide value = 0;
    bool fits = !bytes.empty();
    for (unsigned char byte : bytes) {
        fits = fits && value >> 120 == 0;
        value = value << 8 | byte;
    }
    if (!fits || value > Ones(bits))
        throw Error{code, std::string(what) + " needs a value of at most " + std::to_string(bits) + " bits"};
    return value;
}

// The canonical form: the shortest, and one byte for zero.
inline std::string EncodeBytes(Wide value) {
    std::string bytes;
    do
        bytes.insert(bytes.begin(), static_cast<char>(value & 0xff));
    while (value >>= 8);
    return bytes;
}

} // namespace p4vs

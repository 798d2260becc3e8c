// An input is a list of steps. Each is a kind, a length in three little-endian bytes, and that many bytes.
#pragma once

#include "common.h"

#include <algorithm>
#include <memory>

namespace p4vs::fuzz {

// In the order of steps.py. All but a frame hold a P4Runtime request.
enum Kind : u8 { kFrame, kWrite, kRead, kSetConfig, kGetConfig, kPrimaryStream, kOtherStream, kKinds };

// A frame follows two bytes: which of the ports it arrives on, and these bits.
enum FrameFlags : u8 { kMendChecksums = 1, kJoinsNextFrame = 2, kComesLate = 4 };
constexpr size_t kFramePrefixBytes = 2, kStepHeaderBytes = 4;

struct Step {
    Kind kind;
    std::string bytes;
};

// For the parser's fuzzer, whose tables are filled once. It takes every step for a frame.
extern bool frames_only;

inline std::vector<Step> Decode(const u8 *data, size_t size, bool as_frames = frames_only) {
    std::vector<Step> steps;
    for (size_t at = 0; at + kStepHeaderBytes <= size;) {
        Kind kind = as_frames ? kFrame : Kind(data[at] % kKinds);
        size_t length = data[at + 1] | data[at + 2] << 8 | data[at + 3] << 16;
        at += kStepHeaderBytes;
        length = std::min(length, size - at);
        steps.push_back({kind, std::string(reinterpret_cast<const char *>(data + at), length)});
        at += length;
    }
    return steps;
}

// As many steps as fit.
inline size_t Encode(const std::vector<Step> &steps, u8 *data, size_t room) {
    size_t at = 0;
    for (const auto &[kind, bytes] : steps) {
        if (at + kStepHeaderBytes + bytes.size() > room)
            break;
        for (size_t byte : {size_t{kind}, bytes.size(), bytes.size() >> 8, bytes.size() >> 16})
            data[at++] = u8(byte);
        at += bytes.copy(reinterpret_cast<char *>(data + at), bytes.size());
    }
    return at;
}

// Null for a frame.
inline std::unique_ptr<google::protobuf::Message> NewRequest(Kind kind) {
    switch (kind) {
    case kWrite:
        return std::make_unique<rt::WriteRequest>();
    case kRead:
        return std::make_unique<rt::ReadRequest>();
    case kSetConfig:
        return std::make_unique<rt::SetForwardingPipelineConfigRequest>();
    case kGetConfig:
        return std::make_unique<rt::GetForwardingPipelineConfigRequest>();
    case kPrimaryStream:
    case kOtherStream:
        return std::make_unique<rt::StreamMessageRequest>();
    default:
        return nullptr;
    }
}

} // namespace p4vs::fuzz

// Several packets in one stream message, since gRPC in Python spends more on a message than on a megaflow.
//
// A client asks with the gRPC header, and the server agrees with the same one. Either side may then send
// an `other` message of this type: packet-ins or packet-outs, each after its length in 4 big-endian bytes.
#pragma once

#include "bits.h"
#include "common.h"

namespace p4vs {

constexpr char kBatchHeader[] = "p4vs-batches";
constexpr char kBatchType[] = "p4vs/packet-batch.v1";
constexpr size_t kBatchLengthBytes = 4;

inline void AddToBatch(const rt::PacketIn &packet, rt::StreamMessageResponse *batch) {
    u8 length[kBatchLengthBytes];
    store_bytes(length, sizeof length, packet.ByteSizeLong());
    batch->mutable_other()->set_type_url(kBatchType);
    std::string *value = batch->mutable_other()->mutable_value();
    value->append(reinterpret_cast<char *>(length), sizeof length);
    packet.AppendToString(value);
}

// Each packet-out as the request that it would be alone. A damaged batch gives none.
inline std::vector<rt::StreamMessageRequest> Unbatch(const std::string &batch) {
    std::vector<rt::StreamMessageRequest> requests;
    const u8 *bytes = reinterpret_cast<const u8 *>(batch.data());
    for (size_t at = 0, length = 0; at < batch.size(); at += length) {
        if ((at += kBatchLengthBytes) > batch.size() ||
            (length = load_bytes(bytes + at - kBatchLengthBytes, kBatchLengthBytes)) > batch.size() - at ||
            !requests.emplace_back().mutable_packet()->ParseFromArray(bytes + at, static_cast<int>(length)))
            throw Error{Code::INVALID_ARGUMENT, "the batch of packets is damaged"};
    }
    return requests;
}

} // namespace p4vs

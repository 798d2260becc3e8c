// The sending half of one StreamChannel. It has its own thread and a bounded queue, so a client
// that stops reading holds up no one else.
#pragma once

#include "common.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

namespace p4vs {

using ElectionId = std::optional<std::pair<u64, u64>>;

class Connection {
  public:
    // Writes one message, and may keep it in a buffer if more follow. Returns false once the client is gone.
    using Writer = std::function<bool(const rt::StreamMessageResponse &, bool more_follow)>;

    Connection(Writer writer, bool returns_tickets, bool takes_batches);
    ~Connection(); // sends what is queued first

    // Returns false, and drops the message, if the queue is full.
    bool Send(rt::StreamMessageResponse message, bool more_follow = false);

    const bool returns_tickets;
    // Guarded by Arbiter.
    std::optional<std::string> role;
    ElectionId election_id;

  private:
    void WriteQueued();

    Writer writer_;
    const bool takes_batches_;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::deque<rt::StreamMessageResponse> queue_;
    size_t queued_bytes_ = 0;
    bool closing_ = false;
    std::thread thread_;
};

} // namespace p4vs

#include "connection.h"

namespace p4vs {

constexpr size_t kMaxQueuedBytes = 8 << 20, kBytesForEachMessage = 256;

Connection::Connection(Writer writer, bool returns_tickets)
    : returns_tickets(returns_tickets), writer_(std::move(writer)), thread_([this] { WriteQueued(); }) {}

Connection::~Connection() {
    {
        std::lock_guard lock(mutex_);
        closing_ = true;
    }
    wake_.notify_one();
    thread_.join();
}

bool Connection::Send(rt::StreamMessageResponse message, bool more_follow) {
    std::unique_lock lock(mutex_);
    // A flood of packets must leave room to tell the client that it is no longer primary.
    bool fits = queued_bytes_ < (message.has_arbitration() ? 2 * kMaxQueuedBytes : kMaxQueuedBytes);
    if (fits) {
        queued_bytes_ += message.ByteSizeLong() + kBytesForEachMessage;
        queue_.push_back(std::move(message));
    }
    lock.unlock();
    if (!more_follow)
        wake_.notify_one();
    return fits;
}

void Connection::WriteQueued() {
    for (;;) {
        std::deque<rt::StreamMessageResponse> batch;
        {
            std::unique_lock lock(mutex_);
            wake_.wait(lock, [this] { return closing_ || !queue_.empty(); });
            if (queue_.empty())
                return;
            batch.swap(queue_);
            queued_bytes_ = 0;
        }
        for (size_t i = 0; i < batch.size(); i++)
            if (!writer_(batch[i], i + 1 < batch.size()))
                return;
    }
}

} // namespace p4vs

#include "connection.h"

#include "packet_batch.h"

namespace p4vs {

constexpr size_t kMaxQueuedBytes = 8 << 20, kBytesForEachMessage = 256, kBatchBytes = 1 << 20;

Connection::Connection(Writer writer, bool returns_tickets, bool takes_batches)
    : returns_tickets(returns_tickets), writer_(std::move(writer)), takes_batches_(takes_batches),
      thread_([this] { WriteQueued(); }) {}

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
        for (size_t i = 0; i < batch.size();) {
            rt::StreamMessageResponse message;
            while (takes_batches_ && i < batch.size() && batch[i].has_packet() &&
                   message.other().value().size() < kBatchBytes)
                AddToBatch(batch[i++].packet(), &message);
            if (!message.has_other())
                message = std::move(batch[i++]);
            if (!writer_(message, i < batch.size()))
                return;
        }
    }
}

} // namespace p4vs

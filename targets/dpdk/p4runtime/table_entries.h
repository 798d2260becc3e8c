// Table entries and their direct counters and meters, as P4Runtime writes and reads them.
#pragma once

#include "meter_config.h"
#include "table_codec.h"

#include <chrono>
#include <optional>

namespace p4vs {

class TableEntries {
  public:
    explicit TableEntries(const Schema &schema) : schema_(schema) {}

    void Write(rt::Update::Type type, const rt::TableEntry &entry);
    void Write(rt::Update::Type type, const rt::DirectCounterEntry &entry);
    void Write(rt::Update::Type type, const rt::DirectMeterEntry &entry);
    Reply Read(const rt::TableEntry &filter) const;
    Reply Read(const rt::DirectCounterEntry &filter) const;
    Reply Read(const rt::DirectMeterEntry &filter) const;
    void Reset();

    // Adds the entries that have gone their idle timeout without a hit, or since they were last added.
    void CollectIdle(rt::IdleTimeoutNotification *notification);

  private:
    using Clock = std::chrono::steady_clock;

    // What the forwarding core has no use for. Most entries have none.
    struct Extras {
        std::string metadata;
        u64 controller_metadata = 0;
        p4_counter counter_offset{};
        i64 idle_timeout_ns = 0;
        u64 packets_seen = 0;
        Clock::time_point last_hit = Clock::now(), last_notified = {};
    };
    using Key = std::pair<u32, Match>; // the default entry's match is empty

    struct Row {
        const TableSchema *table;
        std::optional<Match> match; // none for the default entry
        Call call;
        p4_counter counter;
        std::optional<rt::MeterConfig> meter;
        std::optional<Extras> extras;
    };

    void WriteDefault(const TableSchema &table, rt::Update::Type type, const rt::TableEntry &entry);
    void ClearDefaultExtras(const TableSchema &table);
    void KeepExtras(const TableSchema &table, Match match, const rt::TableEntry &entry);
    Row Copy(const TableSchema &table, std::optional<Match> match, const p4_entry &stored) const;
    std::vector<Row> Select(const rt::TableEntry &filter) const;
    std::vector<Row> SelectForDirect(const rt::TableEntry &filter) const;
    static void EncodeKey(const Row &row, rt::TableEntry *entry);
    static void Encode(const Row &row, const rt::TableEntry &filter, rt::TableEntry *entry);

    const Schema &schema_;
    std::map<Key, Extras> extras_;
};

} // namespace p4vs

#include "table_entries.h"

#include "counter_value.h"

#include <memory>

namespace p4vs {
namespace {

constexpr size_t kIdleNotificationBytes = 1 << 20; // a stock client takes no message over 4 MB

void Check(p4_result result, const TableSchema &table) {
    if (result == P4_EXISTS)
        throw Error{Code::ALREADY_EXISTS, table.name() + " has this entry already"};
    if (result == P4_NOT_FOUND)
        throw Error{Code::NOT_FOUND, table.name() + " has no such entry"};
    if (result == P4_FULL)
        throw Error{Code::RESOURCE_EXHAUSTED, table.name() + " is full"};
}

const p4_entry &Existing(const TableSchema &table, const Match &match) {
    if (match.value.empty())
        return *table.table->default_entry;
    const p4_entry *entry = p4_table_find(table.table, match.view());
    Check(entry ? P4_OK : P4_NOT_FOUND, table);
    return *entry;
}

p4_counter CounterOf(const TableSchema &table, const p4_entry &entry) {
    if (&entry == table.table->default_entry)
        return p4_direct_total(table.table->misses);
    return p4_direct_total(p4_entry_direct(&entry, table.table->info->data_words)->counter);
}

p4_meter **MeterOf(const TableSchema &table, const p4_entry &entry) {
    return &p4_entry_direct(&entry, table.table->info->data_words)->meter;
}

void RequireMeter(const TableSchema &table, const rt::TableEntry &key) {
    if (!table.has_direct_meter || key.is_default_action())
        throw Error{Code::INVALID_ARGUMENT, "this entry of " + table.name() + " has no direct meter"};
}

void RequireCounter(const TableSchema &table) {
    if (!table.has_direct_counter)
        throw Error{Code::INVALID_ARGUMENT, table.name() + " has no direct counter"};
}

void CheckResources(const TableSchema &table, const rt::TableEntry &entry) {
    if (entry.has_counter_data())
        RequireCounter(table);
    if (entry.has_meter_config() || entry.has_meter_counter_data())
        RequireMeter(table, entry);
    if (entry.has_meter_counter_data())
        throw Error{Code::UNIMPLEMENTED, "a meter does not count its colours"};
    CheckMeterConfig(entry.meter_config());
    if (entry.has_time_since_last_hit())
        throw Error{Code::INVALID_ARGUMENT, "time_since_last_hit can only be read"};
    if (entry.idle_timeout_ns() < 0 ||
        (entry.idle_timeout_ns() && (!table.notifies_idle() || entry.is_default_action())))
        throw Error{Code::INVALID_ARGUMENT, "this entry of " + table.name() + " cannot have this idle timeout"};
}

bool SetsOnlyCounter(rt::Update::Type type, const rt::TableEntry &entry) {
    return type == rt::Update::MODIFY && entry.has_counter_data() && !entry.has_action() && entry.metadata().empty() &&
           !entry.controller_metadata() && !entry.idle_timeout_ns();
}

void CheckFilter(const Schema &schema, const rt::TableEntry &filter) {
    if (filter.match_size() && !filter.table_id())
        throw Error{Code::INVALID_ARGUMENT, "a read by match needs a table id"};
    if (filter.is_default_action() && (filter.match_size() || filter.priority() || filter.has_time_since_last_hit()))
        throw Error{Code::INVALID_ARGUMENT, "a default entry has no match, priority or time_since_last_hit"};
    if (filter.has_time_since_last_hit() && filter.table_id() &&
        !ById(schema.tables, filter.table_id(), "table").notifies_idle())
        throw Error{Code::INVALID_ARGUMENT, "this table has no idle timeouts, and so no time_since_last_hit"};
}

} // namespace

void TableEntries::Write(rt::Update::Type type, const rt::TableEntry &entry) {
    const TableSchema &table = ById(schema_.tables, entry.table_id(), "table");
    if (entry.is_const())
        throw Error{Code::INVALID_ARGUMENT, "is_const can only be read"};
    if (type != rt::Update::DELETE)
        CheckResources(table, entry);
    if (entry.is_default_action())
        return WriteDefault(table, type, entry);
    if (table.declared->is_const_table() && !SetsOnlyCounter(type, entry))
        throw Error{Code::PERMISSION_DENIED, "the entries of " + table.name() + " are constant"};
    if (table.key.empty())
        throw Error{Code::INVALID_ARGUMENT, table.name() + " has no key, and so only a default entry"};

    Match match = DecodeMatch(table, entry);
    if (type == rt::Update::DELETE) {
        Check(p4_table_delete(table.table, match.view()), table);
        extras_.erase({table.id(), std::move(match)});
        return;
    }
    if (type == rt::Update::INSERT)
        Check(p4_table_insert(table.table, match.view(), DecodeCall(table, entry.action(), false).view()), table);
    else if (entry.has_action())
        Check(p4_table_modify(table.table, match.view(), DecodeCall(table, entry.action(), false).view()), table);
    else
        Existing(table, match);
    if (table.has_direct_meter)
        SetMeter(MeterOf(table, Existing(table, match)), entry.has_meter_config() ? &entry.meter_config() : nullptr);
    KeepExtras(table, std::move(match), entry);
}

void TableEntries::WriteDefault(const TableSchema &table, rt::Update::Type type, const rt::TableEntry &entry) {
    if (type != rt::Update::MODIFY || entry.match_size() || entry.priority())
        throw Error{Code::INVALID_ARGUMENT, "a default entry can only be modified, and has no match or priority"};
    if (table.declared->const_default_action_id())
        throw Error{Code::PERMISSION_DENIED, "the default action of " + table.name() + " is constant"};
    if (entry.has_action()) {
        Check(p4_table_set_default(table.table, DecodeCall(table, entry.action(), true).view()), table);
        KeepExtras(table, Match{}, entry);
    } else {
        Check(p4_table_set_default(table.table, table.table->info->default_call), table);
        ClearDefaultExtras(table);
    }
}

void TableEntries::ClearDefaultExtras(const TableSchema &table) {
    extras_.erase({table.id(), Match{}});
    if (table.has_direct_counter)
        extras_[{table.id(), Match{}}].counter_offset = OffsetToRead(p4_direct_total(table.table->misses), {});
}

void TableEntries::KeepExtras(const TableSchema &table, Match match, const rt::TableEntry &entry) {
    Key key{table.id(), std::move(match)};
    bool needed = !entry.metadata().empty() || entry.controller_metadata() || entry.has_counter_data();
    if (!needed && !table.notifies_idle() && !extras_.count(key))
        return;
    Extras &extras = extras_[key];
    extras.metadata = entry.metadata();
    extras.controller_metadata = entry.controller_metadata();
    extras.idle_timeout_ns = entry.idle_timeout_ns();
    if (entry.has_counter_data())
        extras.counter_offset = OffsetToRead(CounterOf(table, Existing(table, key.second)), entry.counter_data());
}

void TableEntries::Write(rt::Update::Type type, const rt::DirectCounterEntry &entry) {
    const TableSchema &table = ById(schema_.tables, entry.table_entry().table_id(), "table");
    RequireCounter(table);
    if (type != rt::Update::MODIFY)
        throw Error{Code::INVALID_ARGUMENT, "a direct counter can only be modified"};
    const rt::TableEntry &key = entry.table_entry();
    CheckFilter(schema_, key);
    Match match = key.is_default_action() || table.key.empty() ? Match{} : DecodeMatch(table, key);
    p4_counter offset = OffsetToRead(CounterOf(table, Existing(table, match)), entry.data());
    if (entry.has_data())
        extras_[{table.id(), std::move(match)}].counter_offset = offset;
}

void TableEntries::Write(rt::Update::Type type, const rt::DirectMeterEntry &entry) {
    const TableSchema &table = ById(schema_.tables, entry.table_entry().table_id(), "table");
    RequireMeter(table, entry.table_entry());
    if (type != rt::Update::MODIFY || table.key.empty())
        throw Error{Code::INVALID_ARGUMENT, "a direct meter can only be modified, in a table with a key"};
    CheckMeterConfig(entry.config());
    const p4_entry &metered = Existing(table, DecodeMatch(table, entry.table_entry()));
    SetMeter(MeterOf(table, metered), entry.has_config() ? &entry.config() : nullptr);
}

TableEntries::Row TableEntries::Copy(const TableSchema &table, std::optional<Match> match,
                                     const p4_entry &stored) const {
    Row row{&table, std::move(match), StoredCall(table, stored), {}, {}, {}};
    auto extras = extras_.empty() ? extras_.end() : extras_.find({table.id(), row.match.value_or(Match{})});
    if (extras != extras_.end())
        row.extras = extras->second;
    // The entry may have been hit since CollectIdle() last looked.
    if (row.extras && row.match && table.notifies_idle() &&
        CounterOf(table, stored).packets != row.extras->packets_seen)
        row.extras->last_hit = Clock::now();
    if (table.has_direct_counter)
        row.counter = CounterValue(CounterOf(table, stored), row.extras ? row.extras->counter_offset : p4_counter{});
    if (table.has_direct_meter && row.match)
        row.meter = MeterConfigOf(*MeterOf(table, stored));
    return row;
}

std::vector<TableEntries::Row> TableEntries::Select(const rt::TableEntry &filter) const {
    CheckFilter(schema_, filter);
    std::vector<Row> rows;
    for (u32 id : Selected(schema_.tables, filter.table_id(), "table")) {
        const TableSchema &table = schema_.tables.at(id);
        if (filter.is_default_action()) {
            rows.push_back(Copy(table, std::nullopt, *table.table->default_entry));
        } else if (filter.match_size()) {
            Match match = DecodeMatch(table, filter);
            if (const p4_entry *entry = p4_table_find(table.table, match.view()))
                rows.push_back(Copy(table, match, *entry));
        } else {
            auto keep = [&](p4_match match, const p4_entry *entry) {
                bool ranked = table.table->info->kind == P4_MATCH_TERNARY;
                if (!filter.priority() || (ranked && filter.priority() == match.priority))
                    rows.push_back(Copy(table, StoredMatch(table, match), *entry));
            };
            p4_table_visit(
                table.table,
                [](void *f, p4_match match, const p4_entry *entry) {
                    (*static_cast<decltype(keep) *>(f))(match, entry);
                },
                &keep);
        }
    }
    return rows;
}

void TableEntries::EncodeKey(const Row &row, rt::TableEntry *entry) {
    entry->set_table_id(row.table->id());
    entry->set_is_default_action(!row.match);
    if (row.match)
        EncodeMatch(*row.table, *row.match, entry);
}

void TableEntries::Encode(const Row &row, const rt::TableEntry &filter, rt::TableEntry *entry) {
    const TableSchema &table = *row.table;
    EncodeKey(row, entry);
    entry->set_is_const(row.match ? table.declared->is_const_table() : table.declared->const_default_action_id() != 0);
    EncodeCall(table, row.call, entry);
    if (filter.has_counter_data() && table.has_direct_counter)
        EncodeCounter(row.counter, entry->mutable_counter_data());
    if (filter.has_meter_config() && row.meter)
        *entry->mutable_meter_config() = *row.meter;
    if (!row.extras)
        return;
    entry->set_metadata(row.extras->metadata);
    entry->set_controller_metadata(row.extras->controller_metadata);
    entry->set_idle_timeout_ns(row.extras->idle_timeout_ns);
    if (filter.has_time_since_last_hit() && table.notifies_idle())
        entry->mutable_time_since_last_hit()->set_elapsed_ns(
            std::chrono::nanoseconds(Clock::now() - row.extras->last_hit).count());
}

Reply TableEntries::Read(const rt::TableEntry &filter) const {
    return ReplyWith(Select(filter), [filter](const Row &row, const AddEntity &add) {
        u32 action = filter.action().action().action_id();
        rt::TableEntry entry;
        Encode(row, filter, &entry);
        if ((!action || action == entry.action().action().action_id()) &&
            (filter.metadata().empty() || filter.metadata() == entry.metadata()) &&
            (!filter.controller_metadata() || filter.controller_metadata() == entry.controller_metadata()))
            *add()->mutable_table_entry() = std::move(entry);
    });
}

std::vector<TableEntries::Row> TableEntries::SelectForDirect(const rt::TableEntry &filter) const {
    std::vector<Row> rows = Select(filter);
    if (rows.empty() && filter.match_size())
        throw Error{Code::NOT_FOUND, "the table has no such entry"};
    return rows;
}

Reply TableEntries::Read(const rt::DirectCounterEntry &filter) const {
    if (filter.table_entry().table_id())
        RequireCounter(ById(schema_.tables, filter.table_entry().table_id(), "table"));
    return ReplyWith(SelectForDirect(filter.table_entry()), [](const Row &row, const AddEntity &add) {
        if (!row.table->has_direct_counter)
            return;
        rt::DirectCounterEntry *entry = add()->mutable_direct_counter_entry();
        EncodeKey(row, entry->mutable_table_entry());
        EncodeCounter(row.counter, entry->mutable_data());
    });
}

Reply TableEntries::Read(const rt::DirectMeterEntry &filter) const {
    if (filter.table_entry().table_id())
        RequireMeter(ById(schema_.tables, filter.table_entry().table_id(), "table"), filter.table_entry());
    return ReplyWith(SelectForDirect(filter.table_entry()), [](const Row &row, const AddEntity &add) {
        if (!row.table->has_direct_meter || !row.match)
            return;
        rt::DirectMeterEntry *entry = add()->mutable_direct_meter_entry();
        EncodeKey(row, entry->mutable_table_entry());
        if (row.meter)
            *entry->mutable_config() = *row.meter;
    });
}

void TableEntries::CollectIdle(rt::IdleTimeoutNotification *notification) {
    Clock::time_point now = Clock::now();
    size_t bytes = 0;
    for (auto &[key, extras] : extras_) {
        const TableSchema &table = schema_.tables.at(key.first);
        if (!table.notifies_idle() || key.second.value.empty())
            continue;
        u64 packets = CounterOf(table, Existing(table, key.second)).packets;
        if (packets != extras.packets_seen)
            extras.last_hit = now;
        extras.packets_seen = packets;
        std::chrono::nanoseconds idle = now - std::max(extras.last_hit, extras.last_notified);
        if (!extras.idle_timeout_ns || idle.count() < extras.idle_timeout_ns || bytes > kIdleNotificationBytes)
            continue;
        extras.last_notified = now;
        rt::TableEntry *entry = notification->add_table_entry();
        EncodeMatch(table, key.second, entry);
        entry->set_metadata(extras.metadata);
        entry->set_controller_metadata(extras.controller_metadata);
        entry->set_idle_timeout_ns(extras.idle_timeout_ns);
        bytes += entry->ByteSizeLong();
    }
}

void TableEntries::Reset() {
    extras_.clear();
    for (const auto &table : schema_.tables) {
        Check(p4_table_reset(table.second.table) ? P4_OK : P4_FULL, table.second);
        ClearDefaultExtras(table.second);
    }
}

} // namespace p4vs

#include "arrays.h"

#include "counter_value.h"
#include "meter_config.h"

#include <cstring>
#include <endian.h>
#include <sys/mman.h>
#include <unistd.h>

namespace p4vs {
namespace {

constexpr size_t kMostCellsInOneEntity = 65536;
constexpr size_t kMostRegisterCellsInOneRead = 1 << 22; // the copy takes 32 bytes for each

// The cells that an entry names: one, or all if it has no index.
template <class Entry>
std::pair<u32, u32> Cells(const Entry &entry, u32 id, u32 size) {
    if (!entry.has_index())
        return {0, size};
    i64 index = entry.index().index();
    if (index < 0 || !id)
        throw Error{Code::INVALID_ARGUMENT, "an index cannot be negative, and needs the id of its array"};
    if (index >= size)
        throw Error{Code::OUT_OF_RANGE, "index " + std::to_string(index) + " is not below " + std::to_string(size)};
    return {index, index + 1};
}

void RequireModify(rt::Update::Type type) {
    if (type != rt::Update::MODIFY)
        throw Error{Code::INVALID_ARGUMENT, "a counter, a register or a meter can only be modified"};
}

char *RegisterCell(const p4_register_info &array, u32 index) {
    return static_cast<char *>(array.cells) + size_t{index} * array.cell_bytes;
}

// Whole pages go back to the system, so that a large register costs only the memory that packets touch.
void Zero(char *start, size_t bytes) {
    size_t page = sysconf(_SC_PAGESIZE), head = std::min(bytes, -reinterpret_cast<uintptr_t>(start) % page);
    size_t pages = (bytes - head) / page * page;
    if (madvise(start + head, pages, MADV_DONTNEED))
        pages = 0;
    std::memset(start, 0, head);
    std::memset(start + head + pages, 0, bytes - head - pages);
}

template <class Value>
struct Cell {
    u32 id, index;
    Value value;
};

} // namespace

p4_counter Arrays::ValueOf(const p4_counter_info &array, u32 index) const {
    auto offset = counter_offsets_.find(&array.cells[0][index]);
    return CounterValue(p4_counter_total(&array, index),
                        offset == counter_offsets_.end() ? p4_counter{} : offset->second);
}

void Arrays::SetCounter(const p4_counter_info &array, u32 index, const rt::CounterData &data) {
    p4_counter offset = OffsetToRead(p4_counter_total(&array, index), data);
    if (offset.packets || offset.bytes)
        counter_offsets_[&array.cells[0][index]] = offset;
    else
        counter_offsets_.erase(&array.cells[0][index]);
}

void Arrays::Write(rt::Update::Type type, const rt::CounterEntry &entry) {
    RequireModify(type);
    const p4_counter_info &array = *ById(schema_.counters, entry.counter_id(), "counter");
    for (auto [index, end] = Cells(entry, entry.counter_id(), array.size); entry.has_data() && index < end; index++)
        SetCounter(array, index, entry.data());
}

void Arrays::Write(rt::Update::Type type, const rt::RegisterEntry &entry) {
    RequireModify(type);
    const p4_register_info &array = *ById(schema_.registers, entry.register_id(), "register");
    if (!entry.data().has_bitstring())
        throw Error{Code::INVALID_ARGUMENT, std::string(array.name) + " holds bit strings"};
    Wide value = DecodeBytes(entry.data().bitstring(), array.bits, array.name);
    for (auto [index, end] = Cells(entry, entry.register_id(), array.size); index < end; index++)
        std::memcpy(RegisterCell(array, index), &value, array.cell_bytes);
}

void Arrays::Write(rt::Update::Type type, const rt::MeterEntry &entry) {
    RequireModify(type);
    const p4_meter_info &array = *ById(schema_.meters, entry.meter_id(), "meter");
    CheckMeterConfig(entry.config());
    for (auto [index, end] = Cells(entry, entry.meter_id(), array.size); index < end; index++)
        SetMeter(&array.cells[index], entry.has_config() ? &entry.config() : nullptr);
}

Reply Arrays::Read(const rt::CounterEntry &filter) const {
    std::vector<Cell<p4_counter>> cells;
    for (u32 id : Selected(schema_.counters, filter.counter_id(), "counter")) {
        const p4_counter_info &array = *schema_.counters.at(id);
        for (auto [index, end] = Cells(filter, filter.counter_id(), array.size); index < end; index++)
            cells.push_back({id, index, ValueOf(array, index)});
    }
    return ReplyWith(std::move(cells), [](const auto &cell, const AddEntity &add) {
        rt::CounterEntry *entry = add()->mutable_counter_entry();
        entry->set_counter_id(cell.id);
        entry->mutable_index()->set_index(cell.index);
        EncodeCounter(cell.value, entry->mutable_data());
    });
}

Reply Arrays::Read(const rt::ExternEntry &cells) const {
    const p4_counter_info &array = *ById(schema_.counters, cells.extern_id(), "counter");
    const std::string &indexes = cells.entry().value();
    size_t count = indexes.size() / sizeof(u32);
    if (indexes.size() % sizeof(u32) || count > kMostCellsInOneEntity)
        throw Error{Code::INVALID_ARGUMENT, "give up to 65,536 indexes, of four bytes each"};
    std::vector<u64> values;
    values.reserve(2 * count);
    for (size_t at = 0; at < indexes.size(); at += sizeof(u32)) {
        u32 index;
        std::memcpy(&index, &indexes[at], sizeof index);
        if ((index = le32toh(index)) >= array.size)
            throw Error{Code::OUT_OF_RANGE,
                        "index " + std::to_string(index) + " is not below " + std::to_string(array.size)};
        p4_counter value = ValueOf(array, index);
        values.insert(values.end(), {htole64(value.packets), htole64(value.bytes)});
    }
    return {count + 1, [id = cells.extern_id(), values = std::move(values)](const AddEntity &add) {
                rt::ExternEntry *entry = add()->mutable_extern_entry();
                entry->set_extern_type_id(kCounterCellsExternType);
                entry->set_extern_id(id);
                if (!values.empty())
                    entry->mutable_entry()->set_value(values.data(), values.size() * sizeof(u64));
            }};
}

Reply Arrays::Read(const rt::RegisterEntry &filter) const {
    std::vector<Cell<Wide>> cells;
    for (u32 id : Selected(schema_.registers, filter.register_id(), "register")) {
        const p4_register_info &array = *schema_.registers.at(id);
        auto [index, end] = Cells(filter, filter.register_id(), array.size);
        if (cells.size() + (end - index) > kMostRegisterCellsInOneRead)
            throw Error{Code::RESOURCE_EXHAUSTED,
                        std::string(array.name) + " has too many cells to read at once; give each an index"};
        for (; index < end; index++) {
            cells.push_back({id, index, 0});
            std::memcpy(&cells.back().value, RegisterCell(array, index), array.cell_bytes);
        }
    }
    return ReplyWith(std::move(cells), [](const auto &cell, const AddEntity &add) {
        rt::RegisterEntry *entry = add()->mutable_register_entry();
        entry->set_register_id(cell.id);
        entry->mutable_index()->set_index(cell.index);
        entry->mutable_data()->set_bitstring(EncodeBytes(cell.value));
    });
}

Reply Arrays::Read(const rt::MeterEntry &filter) const {
    std::vector<Cell<std::optional<rt::MeterConfig>>> cells;
    for (u32 id : Selected(schema_.meters, filter.meter_id(), "meter")) {
        const p4_meter_info &array = *schema_.meters.at(id);
        for (auto [index, end] = Cells(filter, filter.meter_id(), array.size); index < end; index++)
            cells.push_back({id, index, MeterConfigOf(array.cells[index])});
    }
    return ReplyWith(std::move(cells), [](const auto &cell, const AddEntity &add) {
        rt::MeterEntry *entry = add()->mutable_meter_entry();
        entry->set_meter_id(cell.id);
        entry->mutable_index()->set_index(cell.index);
        if (cell.value)
            *entry->mutable_config() = *cell.value;
    });
}

void Arrays::Reset() {
    for (const auto &[id, array] : schema_.counters)
        for (u32 index = 0; index < array->size; index++)
            SetCounter(*array, index, rt::CounterData::default_instance());
    for (const auto &[id, array] : schema_.registers)
        Zero(RegisterCell(*array, 0), size_t{array->size} * array->cell_bytes);
    for (const auto &[id, array] : schema_.meters)
        for (u32 index = 0; index < array->size; index++)
            SetMeter(&array->cells[index], nullptr);
}

} // namespace p4vs

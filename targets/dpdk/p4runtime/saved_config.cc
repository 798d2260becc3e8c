#include "saved_config.h"

namespace p4vs {

constexpr size_t kMaxUpdateBytes = 256 << 20;

SavedConfig::Storage::Storage()
    : tables(p4_compiled.table_count), counters(p4_compiled.counters, p4_compiled.counters + p4_compiled.counter_count),
      registers(p4_compiled.registers, p4_compiled.registers + p4_compiled.register_count),
      meters(p4_compiled.meters, p4_compiled.meters + p4_compiled.meter_count) {
    for (unsigned i = 0; i < tables.size(); i++)
        if (!p4_table_init(&tables[i], &p4_compiled.tables[i]))
            throw Error{Code::RESOURCE_EXHAUSTED, "no memory to save a config"};
    for (p4_counter_info &array : counters)
        array.cells =
            counter_lists.emplace_back(std::array<p4_counter *, 2>{counter_cells.emplace_back(array.size).data()})
                .data();
    for (p4_register_info &array : registers)
        if (!(array.cells = register_cells.emplace_back(calloc(array.size, array.cell_bytes), free).get()))
            throw Error{Code::RESOURCE_EXHAUSTED, "no memory to save a config"};
    for (p4_meter_info &array : meters)
        array.cells = meter_cells.emplace_back(array.size).data();
    program.meters = meters.data();
    program.counters = counters.data();
    program.registers = registers.data();
}

SavedConfig::SavedConfig(const info::P4Info &p4info) : state_(p4info, storage_.program, storage_.tables.data()) {}

void SavedConfig::Apply(const rt::Update &update) {
    if (update_bytes_ > kMaxUpdateBytes)
        throw Error{Code::RESOURCE_EXHAUSTED, "the saved config has 256 MB of updates already; COMMIT it"};
    state_.Apply(update);
    update_bytes_ += updates_.emplace_back(update.SerializeAsString()).size() + sizeof(std::string);
}

void SavedConfig::Replay(State *live) const {
    rt::Update update;
    for (const std::string &bytes : updates_) {
        update.ParseFromString(bytes);
        live->Apply(update);
    }
}

void SavedConfig::Reset() {
    state_.Reset();
    updates_ = {};
    update_bytes_ = 0;
}

} // namespace p4vs

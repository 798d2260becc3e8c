#include "schema.h"

namespace p4vs {
namespace {

template <class Compiled>
const Compiled *Named(const Compiled *first, unsigned count, const std::string &name) {
    for (unsigned i = 0; i < count; i++)
        if (name == first[i].name)
            return &first[i];
    throw Error{Code::INVALID_ARGUMENT, "P4Info names '" + name + "', which the compiled program lacks"};
}

const info::Action &DeclaredAction(const info::P4Info &p4info, u32 id) {
    for (const auto &action : p4info.actions())
        if (action.preamble().id() == id)
            return action;
    throw Error{Code::INVALID_ARGUMENT, "P4Info refers to action " + std::to_string(id) + " and does not declare it"};
}

TableSchema BindTable(const info::P4Info &p4info, const info::Table &declared, p4_table *instances) {
    const p4_table_info *compiled = Named(p4_compiled.tables, p4_compiled.table_count, declared.preamble().name());
    TableSchema table{&declared, &instances[compiled - p4_compiled.tables], {}, {}};
    if (static_cast<unsigned>(declared.match_fields_size()) != compiled->key_fields)
        throw Error{Code::INVALID_ARGUMENT, "P4Info and the compiled program differ on the key of " + table.name()};
    for (const auto &field : declared.match_fields())
        table.key.push_back({field.id(), &compiled->key[table.key.size()], field.match_type()});
    for (const auto &reference : declared.action_refs()) {
        const info::Action &action = DeclaredAction(p4info, reference.id());
        const p4_action_info *code = Named(compiled->actions, compiled->action_count, action.preamble().name());
        ActionSchema bound{reference.id(), static_cast<unsigned>(code - compiled->actions), reference.scope(), {}};
        for (const auto &parameter : action.params())
            bound.parameters.push_back(
                {parameter.id(), Named(code->parameters, code->parameter_count, parameter.name()), {}});
        table.actions.push_back(std::move(bound));
    }
    for (const auto &counter : p4info.direct_counters())
        table.has_direct_counter |= counter.direct_table_id() == table.id() && compiled->has_direct;
    for (const auto &meter : p4info.direct_meters())
        table.has_direct_meter |= meter.direct_table_id() == table.id() && compiled->has_direct;
    return table;
}

} // namespace

Schema::Schema(const info::P4Info &given, const p4_program &program, p4_table *instances) : p4info(given) {
    for (const auto &table : p4info.tables())
        tables.emplace(table.preamble().id(), BindTable(p4info, table, instances));
    for (const auto &counter : p4info.counters())
        counters[counter.preamble().id()] = Named(program.counters, program.counter_count, counter.preamble().name());
    for (const auto &array : p4info.registers())
        registers[array.preamble().id()] = Named(program.registers, program.register_count, array.preamble().name());
    for (const auto &meter : p4info.meters())
        meters[meter.preamble().id()] = Named(program.meters, program.meter_count, meter.preamble().name());
}

} // namespace p4vs

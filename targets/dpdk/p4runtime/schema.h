// Joins P4Info's ids to the compiled program, which knows things by name.
#pragma once

#include "common.h"

#include <map>
#include <vector>

namespace p4vs {

struct FieldSchema {
    u32 id;
    const p4_field_info *layout;
    info::MatchField::MatchType match_type;
};

struct ActionSchema {
    u32 id;
    unsigned index;
    info::ActionRef::Scope scope;
    std::vector<FieldSchema> parameters;
};

struct TableSchema {
    const info::Table *declared;
    p4_table *table;
    std::vector<FieldSchema> key;
    std::vector<ActionSchema> actions;
    bool has_direct_counter = false;
    bool has_direct_meter = false;

    u32 id() const {
        return declared->preamble().id();
    }
    const std::string &name() const {
        return declared->preamble().name();
    }
    bool notifies_idle() const {
        return declared->idle_timeout_behavior() == info::Table::NOTIFY_CONTROL;
    }
};

class Schema {
  public:
    Schema(const info::P4Info &p4info, const p4_program &program, p4_table *instances);
    Schema(const Schema &) = delete;

    const info::P4Info &p4info;
    std::map<u32, TableSchema> tables;
    std::map<u32, const p4_counter_info *> counters;
    std::map<u32, const p4_register_info *> registers;
    std::map<u32, const p4_meter_info *> meters;
};

template <class Thing>
const Thing &ById(const std::map<u32, Thing> &things, u32 id, const char *kind) {
    auto found = things.find(id);
    if (found == things.end())
        throw Error{id ? Code::NOT_FOUND : Code::INVALID_ARGUMENT,
                    std::string("P4Info has no ") + kind + " with id " + std::to_string(id)};
    return found->second;
}

// The ids that a read asks for: all of them for 0.
template <class Thing>
std::vector<u32> Selected(const std::map<u32, Thing> &things, u32 id, const char *kind) {
    if (id)
        ById(things, id, kind);
    std::vector<u32> ids;
    for (const auto &thing : things)
        if (!id || thing.first == id)
            ids.push_back(thing.first);
    return ids;
}

} // namespace p4vs

// Between a TableEntry message and the words that a table stores.
#pragma once

#include "schema.h"

#include <tuple>

namespace p4vs {

struct Match {
    std::vector<u64> value, mask;
    int32_t priority = 0;

    p4_match view() const {
        return {value.data(), mask.data(), priority};
    }
    bool operator<(const Match &other) const {
        return std::tie(priority, value, mask) < std::tie(other.priority, other.value, other.mask);
    }
};

struct Call {
    unsigned action = 0;
    std::vector<u64> data;

    p4_call view() const {
        return {action, data.data()};
    }
};

Match DecodeMatch(const TableSchema &table, const rt::TableEntry &entry);
Call DecodeCall(const TableSchema &table, const rt::TableAction &action, bool as_default);

Match StoredMatch(const TableSchema &table, p4_match match);
Call StoredCall(const TableSchema &table, const p4_entry &entry);

// Sets the table id, the match fields and the priority.
void EncodeMatch(const TableSchema &table, const Match &match, rt::TableEntry *entry);
void EncodeCall(const TableSchema &table, const Call &call, rt::TableEntry *entry);

} // namespace p4vs

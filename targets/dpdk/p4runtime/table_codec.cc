#include "table_codec.h"

#include <algorithm>
#include <cstring>

namespace p4vs {
namespace {

using Type = info::MatchField;

[[noreturn]] void Invalid(const std::string &message) {
    throw Error{Code::INVALID_ARGUMENT, message};
}

void Put(std::vector<u64> &words, const p4_field_info &field, Wide value) {
    std::memcpy(reinterpret_cast<char *>(words.data()) + field.offset, &value, field.size);
}

Wide Get(const std::vector<u64> &words, const p4_field_info &field) {
    Wide value = 0;
    std::memcpy(&value, reinterpret_cast<const char *>(words.data()) + field.offset, field.size);
    return value & Ones(field.bits);
}

// Finds the field with this id, and notes that it was given.
const FieldSchema &Take(const std::vector<FieldSchema> &fields, u32 id, std::vector<bool> &seen, const char *kind) {
    auto found = std::find_if(fields.begin(), fields.end(), [id](const auto &field) { return field.id == id; });
    if (found == fields.end())
        Invalid(std::string("there is no ") + kind + " with id " + std::to_string(id));
    if (seen[found - fields.begin()])
        Invalid(std::string(kind) + " " + found->layout->name + " is given twice");
    seen[found - fields.begin()] = true;
    return *found;
}

std::pair<Wide, Wide> ValueAndMask(const FieldSchema &field, const rt::FieldMatch &given) {
    const char *name = field.layout->name;
    unsigned bits = field.layout->bits;
    if (field.match_type == Type::EXACT && given.has_exact())
        return {DecodeBytes(given.exact().value(), bits, name), Ones(bits)};
    if (field.match_type == Type::OPTIONAL && given.has_optional())
        return {DecodeBytes(given.optional().value(), bits, name), Ones(bits)};
    if (field.match_type == Type::TERNARY && given.has_ternary())
        return {DecodeBytes(given.ternary().value(), bits, name), DecodeBytes(given.ternary().mask(), bits, name)};
    if (field.match_type != Type::LPM || !given.has_lpm())
        Invalid(std::string(name) + " needs a match of type " + Type::MatchType_Name(field.match_type));
    unsigned length = given.lpm().prefix_len();
    if (length > bits)
        Invalid(std::string(name) + " needs a prefix length from 1 to " + std::to_string(bits));
    return {DecodeBytes(given.lpm().value(), bits, name), Ones(bits) & ~Ones(bits - length)};
}

int BitCount(Wide value) {
    return __builtin_popcountll(static_cast<u64>(value)) + __builtin_popcountll(static_cast<u64>(value >> 64));
}

} // namespace

Match DecodeMatch(const TableSchema &table, const rt::TableEntry &entry) {
    const p4_table_info &compiled = *table.table->info;
    if (compiled.kind == P4_MATCH_TERNARY ? entry.priority() <= 0 : entry.priority() != 0)
        Invalid(table.name() +
                (compiled.kind == P4_MATCH_TERNARY ? " needs a priority above 0" : " takes no priority"));
    Match match{std::vector<u64>(compiled.key_words), std::vector<u64>(compiled.key_words), entry.priority()};
    std::vector<bool> seen(table.key.size());
    for (const auto &given : entry.match()) {
        const FieldSchema &field = Take(table.key, given.field_id(), seen, "match field");
        auto [value, mask] = ValueAndMask(field, given);
        if (!mask)
            Invalid(std::string(field.layout->name) + " matches anything, so it must be left out");
        if (value & ~mask)
            Invalid(std::string(field.layout->name) + " has bits outside its mask, which must be zero");
        Put(match.value, *field.layout, value);
        Put(match.mask, *field.layout, mask);
        if (compiled.kind == P4_MATCH_LPM && field.match_type == Type::LPM)
            match.priority = BitCount(mask);
    }
    for (size_t i = 0; i < seen.size(); i++)
        if (!seen[i] && table.key[i].match_type == Type::EXACT)
            Invalid(std::string(table.key[i].layout->name) + " is an exact field, so it must be given");
    return match;
}

Call DecodeCall(const TableSchema &table, const rt::TableAction &given, bool as_default) {
    if (!given.has_action())
        Invalid("an entry of " + table.name() + " needs a direct action");
    u32 id = given.action().action_id();
    auto action = std::find_if(table.actions.begin(), table.actions.end(), [id](const auto &a) { return a.id == id; });
    if (action == table.actions.end())
        Invalid(table.name() + " has no action with id " + std::to_string(id));
    if (action->scope == (as_default ? info::ActionRef::TABLE_ONLY : info::ActionRef::DEFAULT_ONLY))
        throw Error{Code::PERMISSION_DENIED, std::string(table.table->info->actions[action->index].name) +
                                                 (as_default ? " cannot be" : " can only be") + " the default action"};
    Call call{action->index, std::vector<u64>(table.table->info->data_words)};
    std::vector<bool> seen(action->parameters.size());
    for (const auto &parameter : given.action().params()) {
        const p4_field_info &field = *Take(action->parameters, parameter.param_id(), seen, "parameter").layout;
        Put(call.data, field, DecodeBytes(parameter.value(), field.bits, field.name));
    }
    for (size_t i = 0; i < seen.size(); i++)
        if (!seen[i])
            Invalid(std::string("parameter ") + action->parameters[i].layout->name + " is missing");
    return call;
}

Match StoredMatch(const TableSchema &table, p4_match stored) {
    unsigned words = table.table->info->key_words;
    Match match{{stored.value, stored.value + words}, std::vector<u64>(words), stored.priority};
    // An exact table's own mask also covers padding, which a decoded match's does not.
    std::vector<u64> mask(stored.mask, stored.mask + words);
    for (const FieldSchema &field : table.key)
        Put(match.mask, *field.layout, Get(mask, *field.layout));
    return match;
}

Call StoredCall(const TableSchema &table, const p4_entry &entry) {
    return {entry.action, {entry.words, entry.words + table.table->info->data_words}};
}

void EncodeMatch(const TableSchema &table, const Match &match, rt::TableEntry *entry) {
    entry->set_table_id(table.id());
    if (table.table->info->kind == P4_MATCH_TERNARY)
        entry->set_priority(match.priority);
    for (const FieldSchema &field : table.key) {
        Wide mask = Get(match.mask, *field.layout);
        if (!mask)
            continue;
        std::string value = EncodeBytes(Get(match.value, *field.layout));
        rt::FieldMatch *out = entry->add_match();
        out->set_field_id(field.id);
        if (field.match_type == Type::EXACT) {
            out->mutable_exact()->set_value(value);
        } else if (field.match_type == Type::OPTIONAL) {
            out->mutable_optional()->set_value(value);
        } else if (field.match_type == Type::LPM) {
            out->mutable_lpm()->set_value(value);
            out->mutable_lpm()->set_prefix_len(BitCount(mask));
        } else {
            out->mutable_ternary()->set_value(value);
            out->mutable_ternary()->set_mask(EncodeBytes(mask));
        }
    }
}

void EncodeCall(const TableSchema &table, const Call &call, rt::TableEntry *entry) {
    for (const ActionSchema &action : table.actions) {
        if (action.index != call.action)
            continue;
        rt::Action *out = entry->mutable_action()->mutable_action();
        out->set_action_id(action.id);
        for (const FieldSchema &parameter : action.parameters) {
            rt::Action::Param *value = out->add_params();
            value->set_param_id(parameter.id);
            value->set_value(EncodeBytes(Get(call.data, *parameter.layout)));
        }
    }
}

} // namespace p4vs

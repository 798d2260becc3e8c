// Changes one step of an input, and of a request one field, since protobuf refuses most damaged bytes at the door.

#include "steps.h"

#include <random>

extern "C" size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t room);

namespace p4vs::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr size_t kMostGrowth = 64, kShortestTrain = 4;
constexpr int kMostDepth = 12;

std::minstd_rand generator;

size_t Below(size_t limit) {
    return generator() % limit;
}

std::string Mutated(std::string bytes) {
    size_t size = bytes.size();
    bytes.resize(size + (size && Below(2) ? 0 : kMostGrowth));
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<u8 *>(bytes.data()), size, bytes.size()));
    return bytes;
}

template <class Number>
Number MutatedNumber(Number number) {
    switch (Below(4)) {
    case 0:
        return Number(u64(number) + Below(5) - 2);
    case 1:
        return Number((u64{1} << Below(8 * sizeof number)) - Below(3));
    default:
        LLVMFuzzerMutate(reinterpret_cast<u8 *>(&number), sizeof number, sizeof number);
        return number;
    }
}

void MutateScalar(Message *message, const FieldDescriptor *field) {
    const auto &access = *message->GetReflection();
    switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
        return access.SetInt32(message, field, MutatedNumber(access.GetInt32(*message, field)));
    case FieldDescriptor::CPPTYPE_UINT32:
        return access.SetUInt32(message, field, MutatedNumber(access.GetUInt32(*message, field)));
    case FieldDescriptor::CPPTYPE_INT64:
        return access.SetInt64(message, field, MutatedNumber(access.GetInt64(*message, field)));
    case FieldDescriptor::CPPTYPE_UINT64:
        return access.SetUInt64(message, field, MutatedNumber(access.GetUInt64(*message, field)));
    case FieldDescriptor::CPPTYPE_BOOL:
        return access.SetBool(message, field, !access.GetBool(*message, field));
    case FieldDescriptor::CPPTYPE_ENUM:
        return access.SetEnumValue(message, field, int(Below(field->enum_type()->value_count() + 2)) - 1);
    case FieldDescriptor::CPPTYPE_STRING:
        return access.SetString(message, field, Mutated(access.GetString(*message, field)));
    default:
        return;
    }
}

// Mostly one that is set, and rather a message than a number.
const FieldDescriptor *ChooseField(const Message &message) {
    std::vector<const FieldDescriptor *> set;
    message.GetReflection()->ListFields(message, &set);
    int declared = message.GetDescriptor()->field_count();
    if (set.empty() || !Below(8))
        return declared ? message.GetDescriptor()->field(Below(declared)) : nullptr;
    const FieldDescriptor *field = set[Below(set.size())];
    bool is_envelope = field->name() == "device_id" || field->name() == "election_id";
    return (is_envelope && Below(16)) || (!field->message_type() && Below(2)) ? ChooseField(message) : field;
}

void MutateField(Message *message, int depth) {
    const auto &access = *message->GetReflection();
    const FieldDescriptor *field = ChooseField(*message);
    if (!field || depth == kMostDepth)
        return;
    if (!Below(24) || (field->is_repeated() && !field->message_type()))
        return access.ClearField(message, field);
    if (!field->message_type())
        return MutateScalar(message, field);
    if (!field->is_repeated())
        return MutateField(access.MutableMessage(message, field), depth + 1);
    int count = access.FieldSize(*message, field), chosen = count ? Below(count) : 0;
    if (count && !Below(12)) {
        access.SwapElements(message, field, chosen, count - 1);
        return access.RemoveLast(message, field);
    }
    if (!count || !Below(8)) {
        Message *added = access.AddMessage(message, field);
        added->CopyFrom(access.GetRepeatedMessage(*message, field, chosen));
        chosen = count;
    }
    MutateField(access.MutableRepeatedMessage(message, field, chosen), depth + 1);
}

void MutateStep(Step *step) {
    std::unique_ptr<Message> request = NewRequest(step->kind);
    if (request && Below(16) && request->ParseFromString(step->bytes)) {
        MutateField(request.get(), 0);
        step->bytes = request->SerializeAsString();
    } else if (Below(16)) {
        step->bytes = Mutated(step->bytes);
    } else {
        step->bytes.resize(Below(step->bytes.size() + 1));
    }
}

// Like frames in one burst share a parse and a lookup. One in the middle differs, and must not.
void MakeTrain(std::vector<Step> *steps, std::vector<Step>::iterator last) {
    Step copy = *last;
    copy.bytes[1] |= kJoinsNextFrame;
    size_t copies = kShortestTrain + Below(kShortestTrain);
    MutateStep(&steps->insert(last, copies, copy)[1 + Below(copies - 1)]);
}

} // namespace

extern "C" size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t room, unsigned seed) {
    generator.seed(seed);
    std::vector<Step> steps = Decode(data, size);
    if (steps.empty())
        steps.push_back({frames_only ? kFrame : Kind(Below(kKinds)), ""});
    auto step = steps.begin() + Below(steps.size());
    size_t choice = Below(20);
    if (choice == 0 && steps.size() > 1)
        steps.erase(step);
    else if (choice == 1)
        MutateStep(&*steps.insert(steps.begin() + Below(steps.size() + 1), Step(*step)));
    else if (choice == 2)
        std::iter_swap(step, steps.begin() + Below(steps.size()));
    else if (choice == 3 && step->kind == kFrame && step->bytes.size() > kFramePrefixBytes)
        MakeTrain(&steps, step);
    else
        MutateStep(&*step);
    return Encode(steps, data, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const u8 *first, size_t first_size, const u8 *second, size_t second_size,
                                            u8 *out, size_t room, unsigned seed) {
    generator.seed(seed);
    std::vector<Step> steps = Decode(first, first_size), others = Decode(second, second_size);
    if (!others.empty())
        steps.insert(steps.begin() + Below(steps.size() + 1), others[Below(others.size())]);
    return Encode(steps, out, room);
}

} // namespace p4vs::fuzz

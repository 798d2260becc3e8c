// Counters, registers and meters that are addressed by index.
#pragma once

#include "schema.h"

namespace p4vs {

// Reading an ExternEntry of this type gives many cells of the counter `extern_id`; docs/p4runtime.md has the format.
constexpr u32 kCounterCellsExternType = 0x83;

class Arrays {
  public:
    explicit Arrays(const Schema &schema) : schema_(schema) {}

    void Write(rt::Update::Type type, const rt::CounterEntry &entry);
    void Write(rt::Update::Type type, const rt::RegisterEntry &entry);
    void Write(rt::Update::Type type, const rt::MeterEntry &entry);
    Reply Read(const rt::CounterEntry &filter) const;
    Reply Read(const rt::ExternEntry &cells) const;
    Reply Read(const rt::RegisterEntry &filter) const;
    Reply Read(const rt::MeterEntry &filter) const;
    void Reset();

  private:
    p4_counter ValueOf(const p4_counter_info &array, u32 index) const;
    void SetCounter(const p4_counter_info &array, u32 index, const rt::CounterData &data);

    const Schema &schema_;
    std::map<const p4_counter *, p4_counter> counter_offsets_; // by the first core's cell
};

} // namespace p4vs

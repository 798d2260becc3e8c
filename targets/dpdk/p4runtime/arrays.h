// Counters, registers and meters that are addressed by index.
#pragma once

#include "schema.h"

namespace p4vs {

class Arrays {
  public:
    explicit Arrays(const Schema &schema) : schema_(schema) {}

    void Write(rt::Update::Type type, const rt::CounterEntry &entry);
    void Write(rt::Update::Type type, const rt::RegisterEntry &entry);
    void Write(rt::Update::Type type, const rt::MeterEntry &entry);
    Reply Read(const rt::CounterEntry &filter) const;
    Reply Read(const rt::RegisterEntry &filter) const;
    Reply Read(const rt::MeterEntry &filter) const;
    void Reset();

  private:
    void SetCounter(const p4_counter &cell, const rt::CounterData &data);

    const Schema &schema_;
    std::map<const p4_counter *, p4_counter> counter_offsets_;
};

} // namespace p4vs

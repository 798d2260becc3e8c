// A meter's configuration, as P4Runtime writes and reads it.
#pragma once

#include "common.h"

#include <optional>

namespace p4vs {

void CheckMeterConfig(const rt::MeterConfig &config);
// With no config, the meter marks all packets green again. A configured meter starts with full buckets.
void SetMeter(p4_meter **cell, const rt::MeterConfig *config);
std::optional<rt::MeterConfig> MeterConfigOf(const p4_meter *meter);

} // namespace p4vs

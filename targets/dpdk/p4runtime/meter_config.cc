#include "meter_config.h"

namespace p4vs {

void CheckMeterConfig(const rt::MeterConfig &config) {
    if (config.cir() < 0 || config.cburst() < 0 || config.pburst() < 0 || config.pir() < config.cir())
        throw Error{Code::INVALID_ARGUMENT, "a meter needs 0 <= cir <= pir, and bursts that are not negative"};
}

void SetMeter(p4_meter **cell, const rt::MeterConfig *config) {
    p4_meter *old = *cell, *meter = nullptr;
    if (config) {
        if (!(meter = static_cast<p4_meter *>(calloc(1, sizeof *meter))))
            throw Error{Code::RESOURCE_EXHAUSTED, "no memory for a meter"};
        meter->committed.rate = config->cir();
        meter->committed.burst = config->cburst();
        meter->peak.rate = config->pir();
        meter->peak.burst = config->pburst();
    }
    if (meter || old)
        P4_PUBLISH(*cell, meter);
    if (old)
        rcu_retire(old);
}

std::optional<rt::MeterConfig> MeterConfigOf(const p4_meter *meter) {
    if (!meter)
        return std::nullopt;
    rt::MeterConfig config;
    config.set_cir(meter->committed.rate);
    config.set_cburst(meter->committed.burst);
    config.set_pir(meter->peak.rate);
    config.set_pburst(meter->peak.burst);
    return config;
}

} // namespace p4vs

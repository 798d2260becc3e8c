// OpenFlow's meters. As in Open vSwitch, each band is a token bucket of its own, and a packet
// that any of them has no room for is dropped.
//
// v1model's meters would not do: they have two bands, and bmv2 runs them by the wall clock alone.
// Amounts are millionths of a packet or of a kilobit, so a rate is also an amount each microsecond.

#define MAX_METERS 16384
#define BANDS 8

// Packets for the OpenFlow controller go through this meter, and without it they do not go at all.
const bit<32> PUNT_METER = 0;
const bit<32> SAMPLE_METER = 0xffffffff;  // likewise, for flow logs

const bit<32> NO_BAND = BANDS;
const bit<32> COST_OF_A_PACKET = 1000000;
const bit<32> COST_OF_A_BYTE = 8000;

@id(3) counter(MAX_METERS, CounterType.packets_and_bytes) meter_input;
@id(4) counter(MAX_METERS * BANDS, CounterType.packets_and_bytes) band_drops;

@id(1) register<bit<32>>(MAX_METERS) meter_version;
@id(2) register<bit<64>>(MAX_METERS) meter_last_used;
@id(3) register<bit<64>>(MAX_METERS * BANDS) band_level;  // how much of its bucket is spent

struct metering_t {
    bit<32> slot;
    bit<8> is_new;
    bit<32> elapsed;
    bit<32> cost;
    bit<32> exceeded;  // the last band that had no room
}

control Band(inout metering_t m, in bit<32> band, in bit<32> rate, in bit<64> capacity) {
    apply {
        if (rate != 0) {
            bit<64> level;
            band_level.read(level, m.slot * BANDS + band);
            bit<64> refill = (bit<64>)m.elapsed * (bit<64>)rate;
            if (m.is_new != 0 || refill > level) {
                refill = level;
            }
            level = level - refill;
            if (level + (bit<64>)m.cost > capacity) {
                m.exceeded = band;
            } else {
                level = level + (bit<64>)m.cost;
            }
            band_level.write(m.slot * BANDS + band, level);
        }
    }
}

#define EACH_BAND(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
#define BAND_PARAMETERS(n) , bit<32> rate##n, bit<64> capacity##n
#define BAND_VARIABLES(n) bit<32> band_rate##n = 0; bit<64> band_capacity##n = 0;
#define KEEP_BAND(n) band_rate##n = rate##n; band_capacity##n = capacity##n;
#define APPLY_BAND(n) band.apply(m, n, band_rate##n, band_capacity##n);

control Police(in metadata_t meta, inout standard_metadata_t standard_metadata) {
    bit<32> meter_id = meta.stage_argument;
    bit<32> over_rate = EVENT_METER;
    metering_t m = { 0, 0, 0, COST_OF_A_PACKET, NO_BAND };
    bit<32> wanted_version = 0;
    bit<8> by_size = 0;
    bit<64> now;
    EACH_BAND(BAND_VARIABLES)
    Band() band;

    // A new version starts with full buckets. A band with rate 0 is not there.
    @id(18) @name(".set_bands")
    action set_bands(bit<32> slot, bit<32> version, bit<8> in_kilobits EACH_BAND(BAND_PARAMETERS)) {
        m.slot = slot;
        wanted_version = version;
        by_size = in_kilobits;
        EACH_BAND(KEEP_BAND)
    }

    // A meter with no entry passes everything.
    @id(9) @name(".meters")
    table meters {
        key = { meter_id : exact @name("meter_id"); }
        actions = { set_bands; @defaultonly NoAction; }
        const default_action = NoAction();
        size = MAX_METERS;
    }

    @id(19) @name(".set_time")
    action set_time(bit<64> microseconds) {
        now = microseconds;
    }

    // For a replay on a target whose timestamps are not the captures'.
    @id(10) @name(".meter_clock")
    table meter_clock {
        actions = { set_time; NoAction; }
        default_action = NoAction();
    }

    apply {
        if (meta.stage == STAGE_PUNT) {
            meter_id = PUNT_METER;
            over_rate = EVENT_PUNT_RATE;
        } else if (meta.stage == STAGE_SAMPLE) {
            meter_id = SAMPLE_METER;
            over_rate = EVENT_SAMPLE_RATE;
        }
        if (!meters.apply().hit) {
            if (meta.stage == STAGE_PUNT) {
                DISCARD(EVENT_PUNT);
            } else if (meta.stage == STAGE_SAMPLE) {
                DISCARD(EVENT_SAMPLE_RATE);
            }
            return;
        }
        now = (bit<64>)standard_metadata.ingress_global_timestamp;
        meter_clock.apply();

        bit<32> version;
        meter_version.read(version, m.slot);
        meter_version.write(m.slot, wanted_version);
        if (version != wanted_version) {
            m.is_new = 1;
        }
        bit<64> last_used;
        meter_last_used.read(last_used, m.slot);
        meter_last_used.write(m.slot, now);
        if (now > last_used) {
            bit<64> elapsed = now - last_used;
            m.elapsed = elapsed[31:0];
            if (elapsed[63:32] != 0) {
                m.elapsed = 0xffffffff;
            }
        }
        if (by_size != 0) {
            m.cost = standard_metadata.packet_length * COST_OF_A_BYTE;
        }

        meter_input.count(m.slot);
        EACH_BAND(APPLY_BAND)
        if (m.exceeded != NO_BAND) {
            band_drops.count(m.slot * BANDS + m.exceeded);
            DISCARD(over_rate);
        }
    }
}

// What became of packets. The controller has the same list.

const bit<32> EVENT_MICROFLOW_HIT = 0;
const bit<32> EVENT_MEGAFLOW_HIT = 1;
const bit<32> EVENT_MISS = 2;
const bit<32> EVENT_RUNT = 3;
const bit<32> EVENT_RECIRCULATION = 4;
const bit<32> EVENT_TOO_MANY_PASSES = 5;
const bit<32> EVENT_METER = 6;
const bit<32> EVENT_PUNT = 7;
const bit<32> EVENT_NO_UNDERLAY = 8;

@id(2) counter(64, CounterType.packets) events;

// Drops the packet, for a reason that is counted.
#define DISCARD(event) events.count(event); mark_to_drop(standard_metadata); exit

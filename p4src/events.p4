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
const bit<32> EVENT_PUNT_RATE = 9;
const bit<32> EVENT_RULE = 10;
const bit<32> EVENT_TABLE_MISS = 11;
const bit<32> EVENT_TTL_EXPIRED = 12;
const bit<32> EVENT_TRANSLATION_LIMIT = 13;
const bit<32> EVENT_STALE_PASS = 14;
const bit<32> EVENT_SPENT_COPY = 15;
const bit<32> EVENT_CT_TABLE_FULL = 16;
const bit<32> EVENT_CT_ZONE_FULL = 17;
const bit<32> EVENT_CT_NAT_SPENT = 18;
const bit<32> EVENT_SAMPLE_RATE = 19;
const bit<32> EVENT_STALE_ACTIONS = 20;
const bit<32> EVENT_CT_FRAGMENT_OVERLAP = 24;
const bit<32> EVENT_CT_FRAGMENT_DUPLICATE = 25;
const bit<32> EVENT_CT_FRAGMENT_MALFORMED = 26;
const bit<32> EVENT_CT_FRAGMENT_TOO_BIG = 27;
const bit<32> EVENT_CT_FRAGMENT_TIMEOUT = 28;
const bit<32> EVENT_CT_FRAGMENT_EVICTED = 29;
const bit<32> EVENT_OUTPUT_TO_IN_PORT = 30;
const bit<32> EVENT_UNKNOWN_PORT = 31;
const bit<32> EVENT_PORT_NOT_FORWARDING = 32;
const bit<32> EVENT_PORT_NOT_RECEIVING = 33;
const bit<32> EVENT_PROTECTED_PORTS = 34;
const bit<32> EVENT_UNKNOWN_GROUP = 35;
const bit<32> EVENT_NO_LIVE_BUCKET = 36;
const bit<32> EVENT_NOWHERE_TO_FLOOD = 37;
const bit<32> EVENT_FRAGMENTS_REFUSED = 38;
const bit<32> EVENT_UNDERLAY_NOT_FOR_US = 40;
const bit<32> EVENT_TUNNEL_TRUNCATED = 41;
const bit<32> EVENT_TUNNEL_BAD_HEADER = 42;
const bit<32> EVENT_TUNNEL_BAD_CHECKSUM = 43;
const bit<32> EVENT_TUNNEL_FRAGMENT = 44;
const bit<32> EVENT_TUNNEL_NESTED = 45;
const bit<32> EVENT_TUNNEL_NO_PORT = 46;
const bit<32> EVENT_TUNNEL_NO_ROUTE = 47;
const bit<32> EVENT_TUNNEL_TOO_LONG = 48;
const bit<32> EVENT_GENEVE_BAD_OPTION_LENGTH = 49;
const bit<32> EVENT_GENEVE_UNKNOWN_CRITICAL_OPTION = 50;
const bit<32> EVENT_TUNNEL_NO_DESTINATION = 51;
const bit<32> EVENT_TUNNEL_ECN = 52;
const bit<32> EVENT_VLAN_NOT_ALLOWED = 56;
const bit<32> EVENT_VLAN_TRUNCATED = 57;
const bit<32> EVENT_RESERVED_DESTINATION = 58;
const bit<32> EVENT_DESTINATION_ON_IN_PORT = 59;

@id(2) counter(64, CounterType.packets) events;

// Drops the packet, for a reason that is counted. Our runtime takes a count just before a drop for its name.
#define DISCARD(event) events.count(event); mark_to_drop(standard_metadata); exit

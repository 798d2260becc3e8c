// What is known of a connection: the part that a target's store finds, and the part in registers.

// The bits of ct_state.
const bit<8> CT_NEW = 0x01;
const bit<8> CT_ESTABLISHED = 0x02;
const bit<8> CT_RELATED = 0x04;
const bit<8> CT_REPLY = 0x08;
const bit<8> CT_INVALID = 0x10;
const bit<8> CT_TRACKED = 0x20;
const bit<8> CT_SRC_NAT = 0x40;
const bit<8> CT_DST_NAT = 0x80;
const bit<8> CT_NAT = CT_SRC_NAT | CT_DST_NAT;

// Fixed when the connection is made.
struct connection_t {
    bit<32> end;       // twice the connection's slot, plus 1 for the reply direction; 0 if there is none
    bit<8> nat;        // CT_SRC_NAT, CT_DST_NAT or 0, as the original direction sees it
    tuple_t opposite;  // of the other direction; set only with `nat`
}

// How to choose the reply tuple of a new connection.
struct binding_t {
    bit<8> flags;  // CT_SRC_NAT or CT_DST_NAT, with 1 for persistent, 2 for hash and 4 for random; or 0
    bit<128> first_address;  // 0: keep the address
    bit<128> last_address;
    bit<16> first_port;  // 0: keep the port if it is free
    bit<16> last_port;
}

// Why a store made no connection.
const bit<8> REFUSED_TABLE_FULL = 1;
const bit<8> REFUSED_ZONE_FULL = 2;
const bit<8> REFUSED_NAT_SPENT = 3;

// A connection's record in `ct_records` is eight words, which is one cache line.
#define RECORD_WORDS 8
#define RECORD_OF(end) ((end) >> 1 << 3)
const bit<32> WORD_DEADLINE = 0;  // in microseconds; at that time the connection is gone
const bit<32> WORD_MARK = 1;
const bit<32> WORD_LABEL_HIGH = 2;
const bit<32> WORD_LABEL_LOW = 3;
const bit<32> WORD_PEERS = 4;     // TCP: two for each direction
const bit<32> WORD_ANSWERED = 4;  // other protocols

// What a packet is to its connection.
const bit<8> VERDICT_INVALID = 0;
const bit<8> VERDICT_OPENING = 1;   // it repeats the first packet, which has had no answer
const bit<8> VERDICT_BELONGS = 2;
const bit<8> VERDICT_REOPENS = 3;  // the connection is over, and this starts another

// Open vSwitch's timeouts.
const bit<64> SECOND = 1000000;
const bit<64> TIMEOUT_UNANSWERED = 60 * SECOND;
const bit<64> TIMEOUT_ANSWERED = 30 * SECOND;
const bit<64> TIMEOUT_TCP_OPENING = 30 * SECOND;
const bit<64> TIMEOUT_TCP_ESTABLISHED = 24 * 60 * 60 * SECOND;
const bit<64> TIMEOUT_TCP_HALF_CLOSED = 15 * 60 * SECOND;
const bit<64> TIMEOUT_TCP_CLOSING = 45 * SECOND;
const bit<64> TIMEOUT_TCP_CLOSED = 30 * SECOND;

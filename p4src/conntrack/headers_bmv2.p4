// What bmv2's store sends the controller. Either header follows the context.

const bit<8> ASK_FOR_SLOT = 0;  // for the tuple and the binding
const bit<8> ASK_ABOUT_CHECKSUM = 1;
const bit<8> ASK_FOR_SCTP_PORTS = 2;  // to be set to the tuple's
const bit<8> ASK_TO_HOLD = 3;         // a fragment, in the tuple's zone
const bit<8> ASK_TO_SPLIT = 4;
const bit<8> ASK_FOR_HELP = 5;

// A field that the topic has no use for is undefined.
header ct_question_t {
    bit<8> topic;
    bit<64> now;
    bit<32> datagram;  // whose fragments the packet is made of, or 0

    bit<32> end;
    bit<8> helper;
    bit<8> translating;

    bit<128> src;
    bit<128> dst;
    bit<16> src_port;
    bit<16> dst_port;
    bit<16> zone;
    bit<8> protocol;
    bit<8> kind;

    bit<8> nat_flags;
    bit<128> first_address;
    bit<128> last_address;
    bit<16> first_port;
    bit<16> last_port;
}

header ct_report_t {
    bit<64> timestamp;
    bit<32> serial;
    bit<64> deadline;
    bit<64> mark;
    bit<64> label_high;
    bit<64> label_low;
    bit<64> original_peer;  // the second word of each, which ends with its progress
    bit<64> reply_peer;
}

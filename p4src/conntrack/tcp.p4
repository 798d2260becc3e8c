// TCP's states and windows. The method is Guido van Rooij's ("Real Stateful TCP Packet Filtering in
// IP Filter"), with the same allowances for odd stacks as Open vSwitch makes, so that verdicts agree.

// How far one side has come. The order matters.
const bit<8> PEER_SILENT = 0;
const bit<8> PEER_SENT_SYN = 1;
const bit<8> PEER_ESTABLISHED = 2;  // its SYN is acknowledged
const bit<8> PEER_SENT_FIN = 3;
const bit<8> PEER_FINISHED = 4;  // its FIN is acknowledged
const bit<8> PEER_RESET = 5;

// How far an acknowledgment may stray: the largest unscaled window, and a frame.
const bit<32> SLACK = 0xffff + 1500;

struct peer_t {
    bit<32> sent;    // the end of what it has sent
    bit<32> limit;   // the end of what the other side has let it send
    bit<16> window;  // the largest that it has offered, unscaled
    bit<8> scale;
    bit<8> progress;
}

#define HAS(flag) (tcp.flags & (flag) != 0)
// The sequence number after a segment of `length` bytes with its header. SYN and FIN each take one.
#define SEGMENT_END \
    (tcp.sequence + (bit<32>)length - ((bit<32>)tcp.data_offset << 2) + (bit<32>)tcp.flags[1:1] + (bit<32>)tcp.flags[0:0])
#define NOT_BEFORE(a, b) (((a) - (b)) >> 31 == 0)
#define PEER_OF(end) (RECORD_OF(end) + WORD_PEERS + (((end) & 1) << 1))

control ReadPeer(in bit<32> end, out peer_t peer) {
    apply {
        bit<64> span;
        bit<64> rest;
        ct_records.read(span, PEER_OF(end));
        ct_records.read(rest, PEER_OF(end) + 1);
        peer = {span[63:32], span[31:0], rest[31:16], rest[15:8], rest[7:0]};
    }
}

control WritePeer(in bit<32> end, in peer_t peer) {
    apply {
        ct_records.write(PEER_OF(end), peer.sent ++ peer.limit);
        ct_records.write(PEER_OF(end) + 1, (bit<64>)(peer.window ++ peer.scale ++ peer.progress));
    }
}

// SYN goes with neither FIN nor RST, and all but a bare SYN or RST needs ACK.
bool flags_make_sense(in bit<12> flags) {
    bit<12> known = flags & (TCP_FIN | TCP_SYN | TCP_RST | TCP_PSH | TCP_ACK | TCP_URG);
    return known == TCP_SYN || known == TCP_RST ||
           (known & TCP_ACK != 0 && (known & TCP_SYN == 0 || known & (TCP_FIN | TCP_RST) == 0));
}

// A SYN's window is never scaled, and the record keeps windows as later segments give them.
bit<16> scaled_down(in bit<16> window, in bit<8> shift) {
    return (bit<16>)(((bit<32>)window + (32w1 << shift) - 1) >> shift);
}

// Starts the record, from a SYN or from the middle of a conversation.
control OpenTcp(in tcp_t tcp, in bit<16> length, in bit<8> scale, in bit<32> end) {
    apply {
        bit<16> window = tcp.window == 0 ? 1 : tcp.window;
        peer_t sender = {tcp.sequence, SEGMENT_END + 1, window, SCALE_UNKNOWN, PEER_SENT_SYN};
        peer_t receiver = {0, 1, 1, SCALE_UNKNOWN, PEER_SILENT};
        if (HAS(TCP_SYN)) {
            sender.scale = scale;
            sender.window = scaled_down(window, scale & SCALE_SHIFT);
            receiver.scale = 0;
        }
        WritePeer.apply(end, sender);
        WritePeer.apply(end ^ 1, receiver);
    }
}

// Moves both sides on by a segment that is within the windows.
control Advance(in tcp_t tcp, inout peer_t sender, inout peer_t receiver, out bit<64> timeout) {
    apply {
        if (HAS(TCP_ACK) && (receiver.progress == PEER_SENT_SYN || receiver.progress == PEER_SENT_FIN)) {
            receiver.progress = receiver.progress + 1;
        }
        bit<8> behind = sender.progress < receiver.progress ? sender.progress : receiver.progress;
        if (behind >= PEER_FINISHED) {
            timeout = TIMEOUT_TCP_CLOSED;
        } else if (behind == PEER_SENT_FIN) {
            timeout = TIMEOUT_TCP_CLOSING;
        } else if (behind < PEER_ESTABLISHED) {
            timeout = TIMEOUT_TCP_OPENING;
        } else if (sender.progress != receiver.progress) {
            timeout = TIMEOUT_TCP_HALF_CLOSED;
        } else {
            timeout = TIMEOUT_TCP_ESTABLISHED;
        }
    }
}

// Any segment but a first SYN. A `timeout` of 0 leaves the deadline as it is.
control JudgeSegment(in tcp_t tcp, in bit<16> length, in bit<8> scale, inout peer_t sender, inout peer_t receiver,
                     inout bit<8> verdict, inout bit<64> timeout) {
    apply {
        bit<8> sender_shift = 0;
        bit<8> receiver_shift = 0;
        if (!HAS(TCP_SYN)) {
            if (sender.scale & receiver.scale & SCALE_OFFERED != 0) {
                sender_shift = sender.scale & SCALE_SHIFT;
                receiver_shift = receiver.scale & SCALE_SHIFT;
            } else if (sender.scale & receiver.scale & SCALE_UNKNOWN != 0) {
                sender_shift = MAX_SCALE;
                receiver_shift = MAX_SCALE;
            }
        }

        bit<32> first = tcp.sequence;
        bit<32> last = SEGMENT_END;
        bit<16> window = tcp.window;
        bit<32> acknowledged = tcp.acknowledgment;
        if (!HAS(TCP_ACK) || (HAS(TCP_RST) && acknowledged == 0)) {
            acknowledged = receiver.sent;
        }
        bit<32> unacknowledged = receiver.sent - acknowledged;

        // The first word from this side settles the scales, and is taken on trust.
        if (sender.progress == PEER_SILENT) {
            if (HAS(TCP_SYN) && receiver.scale & SCALE_OFFERED != 0) {
                sender.scale = scale;
                if (scale != 0) {
                    sender_shift = scale & SCALE_SHIFT;
                    receiver_shift = receiver.scale & SCALE_SHIFT;
                    window = scaled_down(window, sender_shift);
                } else {
                    receiver.window = receiver.window << (receiver.scale & SCALE_SHIFT);
                    receiver.scale = 0;
                }
            }
            sender.sent = first;
            sender.progress = PEER_SENT_SYN;
            bit<32> limit = last + (receiver.window == 0 ? 1 : (bit<32>)receiver.window << receiver_shift);
            if (sender.limit == 1 || NOT_BEFORE(limit, sender.limit)) {
                sender.limit = limit;
                unacknowledged = 0;
            }
            sender.window = window > sender.window ? window : sender.window;
        }

        // A segment with nothing in it may have any sequence number, unless it resets.
        if (first == last) {
            first = sender.sent;
            last = sender.sent;
        }
        bool within = NOT_BEFORE(sender.limit, last) &&
                      NOT_BEFORE(first, sender.sent - ((bit<32>)receiver.window << receiver_shift)) &&
                      unacknowledged + SLACK <= (SLACK << sender_shift) + SLACK &&
                      (!HAS(TCP_RST) || tcp.sequence - sender.sent + 1 <= 2);
        // Before the other side has spoken and once either has finished, near is enough to pass,
        // but not to keep the connection alive.
        bool near = (receiver.progress == PEER_SILENT || receiver.progress >= PEER_FINISHED ||
                     sender.progress >= PEER_FINISHED) &&
                    NOT_BEFORE(sender.limit + SLACK, last) && NOT_BEFORE(first, sender.sent - SLACK);

        if (within || near) {
            verdict = VERDICT_BELONGS;
            sender.window = window > sender.window ? window : sender.window;
            if (NOT_BEFORE(last, sender.sent)) {
                sender.sent = last;
            }
            bit<32> offered = (bit<32>)window << sender_shift;
            if (NOT_BEFORE(acknowledged + offered, receiver.limit)) {
                receiver.limit = acknowledged + (offered == 0 ? 1 : offered);
            }
            if (HAS(TCP_RST)) {
                sender.progress = PEER_RESET;
                receiver.progress = PEER_RESET;
            } else if (HAS(TCP_FIN) && sender.progress < PEER_SENT_FIN) {
                sender.progress = PEER_SENT_FIN;
            }
            if (within) {
                Advance.apply(tcp, sender, receiver, timeout);
            }
        }
    }
}

control FollowTcp(in tcp_t tcp, in bit<16> length, in bit<8> scale, in bit<32> end,
                  out bit<8> verdict, out bit<64> timeout) {
    apply {
        verdict = VERDICT_INVALID;
        timeout = 0;
        if (flags_make_sense(tcp.flags)) {
            peer_t sender;
            peer_t receiver;
            ReadPeer.apply(end, sender);
            ReadPeer.apply(end ^ 1, receiver);
            bool opens = tcp.flags & (TCP_SYN | TCP_ACK) == TCP_SYN;
            if (opens && sender.progress >= PEER_FINISHED && receiver.progress >= PEER_FINISHED) {
                verdict = VERDICT_REOPENS;
            } else if (opens && sender.progress <= PEER_SENT_SYN) {
                sender.progress = PEER_SENT_SYN;
                verdict = VERDICT_OPENING;
                timeout = TIMEOUT_TCP_OPENING;
            } else {
                JudgeSegment.apply(tcp, length, scale, sender, receiver, verdict, timeout);
            }
            WritePeer.apply(end, sender);
            WritePeer.apply(end ^ 1, receiver);
        }
    }
}

#undef HAS

// How a packet starts a connection, and how it moves one on.

// Any segment but a SYN-ACK may, so that conversations outlive a restart of the switch.
control MayOpen(inout headers_t hdr, in tuple_t t, out bool may) {
    apply {
        if (hdr.tcp.isValid()) {
            may = flags_make_sense(hdr.tcp.flags) && hdr.tcp.flags & (TCP_SYN | TCP_ACK) != TCP_SYN | TCP_ACK;
        } else {
            may = t.kind & TUPLE_ANSWERS == 0 && !hdr.ct.ipv4.isValid() && !hdr.ct.ipv6.isValid();
        }
    }
}

// Starts a new connection's record. The caller writes its mark and label.
control Open(inout headers_t hdr, inout metadata_t meta, in bit<32> end, in bit<64> now) {
    apply {
        if (hdr.tcp.isValid()) {
            OpenTcp.apply(hdr.tcp, meta.transport_length, meta.ct.window_scale, end);
            ct_records.write(RECORD_OF(end) + WORD_DEADLINE, now + TIMEOUT_TCP_OPENING);
        } else {
            ct_records.write(RECORD_OF(end) + WORD_ANSWERED, 0);
            ct_records.write(RECORD_OF(end) + WORD_DEADLINE, now + TIMEOUT_UNANSWERED);
        }
    }
}

control Close(inout connection_t c) {
    apply {
        ct_records.write(RECORD_OF(c.end) + WORD_DEADLINE, 0);
        c.end = 0;
    }
}

// UDP, SCTP, ICMP queries and the rest are established by the first reply.
control FollowExchange(in bit<32> end, out bit<8> verdict, out bit<64> timeout) {
    apply {
        bit<64> answered = 1;
        if (end & 1 != 0) {
            ct_records.write(RECORD_OF(end) + WORD_ANSWERED, 1);
        } else {
            ct_records.read(answered, RECORD_OF(end) + WORD_ANSWERED);
        }
        verdict = answered != 0 ? VERDICT_BELONGS : VERDICT_OPENING;
        timeout = answered != 0 ? TIMEOUT_ANSWERED : TIMEOUT_UNANSWERED;
    }
}

// Adds to ct_state what the packet is to the connection `c`, which it may close.
control Follow(inout headers_t hdr, inout metadata_t meta, inout connection_t c, in bit<64> now) {
    apply {
        bit<8> direction = c.end & 1 != 0 ? CT_REPLY : 0;
        if (meta.ct.quoted_protocol != 0) {
            meta.key.ct.flags = meta.key.ct.flags | CT_RELATED | direction;
        } else {
            bit<8> verdict;
            bit<64> timeout;
            if (hdr.tcp.isValid()) {
                FollowTcp.apply(hdr.tcp, meta.transport_length, meta.ct.window_scale, c.end, verdict, timeout);
            } else {
                FollowExchange.apply(c.end, verdict, timeout);
            }
            if (timeout != 0) {
                ct_records.write(RECORD_OF(c.end) + WORD_DEADLINE, now + timeout);
            }

            if (verdict == VERDICT_BELONGS) {
                meta.key.ct.flags = meta.key.ct.flags & ~CT_NEW | CT_ESTABLISHED | direction;
            } else if (verdict == VERDICT_OPENING) {
                meta.key.ct.flags = meta.key.ct.flags | CT_NEW;
            } else if (verdict == VERDICT_INVALID) {
                meta.key.ct.flags = CT_INVALID;
            } else {
                Close.apply(c);
            }
        }
    }
}

control ReadMarkAndLabel(in bit<32> end, inout connection_key_t ct) {
    apply {
        bit<64> mark;
        bit<64> high;
        bit<64> low;
        ct_records.read(mark, RECORD_OF(end) + WORD_MARK);
        ct_records.read(high, RECORD_OF(end) + WORD_LABEL_HIGH);
        ct_records.read(low, RECORD_OF(end) + WORD_LABEL_LOW);
        ct.mark = (bit<32>)mark;
        ct.label = high ++ low;
    }
}

control WriteMarkAndLabel(in bit<32> end, in connection_key_t ct) {
    apply {
        ct_records.write(RECORD_OF(end) + WORD_MARK, (bit<64>)ct.mark);
        ct_records.write(RECORD_OF(end) + WORD_LABEL_HIGH, ct.label[127:64]);
        ct_records.write(RECORD_OF(end) + WORD_LABEL_LOW, ct.label[63:0]);
    }
}

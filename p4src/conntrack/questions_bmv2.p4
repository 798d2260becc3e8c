// The store's exchanges with the controller.

const bit<8> REASON_CT_QUESTION = 16;
const bit<8> REASON_CT_REPORT = 17;

const bit<8> PACKET_OUT_CT_REPORT = 16;  // comes back with the record of slot `action_id`
const bit<8> PACKET_OUT_CT_REFUSE = 17;  // is dropped, and counted as event `action_id`
const bit<8> PACKET_OUT_CT_WHOLE = 18;   // resumes, and is made of the fragments of datagram `ticket`

#define ASK(about) hdr.ct_question.setValid(); hdr.ct_question.topic = about

// The controller answers by resuming the packet, either before this stage or after it.
control AfterTracking(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {
        if (hdr.ct_question.isValid()) {
            ct_now.read(hdr.ct_question.now, 0);
            hdr.ct_question.datagram = meta.detour.datagram;
            ToController.apply(hdr, meta, standard_metadata, REASON_CT_QUESTION);
        }
    }
}

control ServeStore(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard_metadata) {
    apply {
        if (hdr.packet_out.mode == PACKET_OUT_CT_REFUSE) {
            DISCARD(hdr.packet_out.action_id);
        } else if (hdr.packet_out.mode == PACKET_OUT_CT_WHOLE | WITH_CONTEXT) {
            hdr.packet_out.mode = PACKET_OUT_RESUME;
            meta.detour.datagram = hdr.packet_out.ticket;
        } else if (hdr.packet_out.mode == PACKET_OUT_CT_REPORT) {
            // bmv2's P4Runtime server cannot read registers.
            bit<32> record = hdr.packet_out.action_id * RECORD_WORDS;
            hdr.ct_report.setValid();
            hdr.ct_report.timestamp = (bit<64>)standard_metadata.ingress_global_timestamp;
            ct_serials.read(hdr.ct_report.serial, hdr.packet_out.action_id);
            ct_records.read(hdr.ct_report.deadline, record + WORD_DEADLINE);
            ct_records.read(hdr.ct_report.mark, record + WORD_MARK);
            ct_records.read(hdr.ct_report.label_high, record + WORD_LABEL_HIGH);
            ct_records.read(hdr.ct_report.label_low, record + WORD_LABEL_LOW);
            ct_records.read(hdr.ct_report.original_peer, record + WORD_PEERS + 1);
            ct_records.read(hdr.ct_report.reply_peer, record + WORD_PEERS + 3);
            ToController.apply(hdr, meta, standard_metadata, REASON_CT_REPORT);
            exit;
        }
    }
}

#include "packet_header.h"

#include "bits.h"
#include "program.h"

#include <algorithm>

namespace p4vs {

PacketHeader::PacketHeader(const info::P4Info &p4info, const std::string &name) {
    unsigned offset = 0;
    for (const auto &header : p4info.controller_packet_metadata()) {
        if (header.preamble().name() != name)
            continue;
        for (const auto &field : header.metadata()) {
            if (field.bitwidth() > 128)
                throw Error{Code::INVALID_ARGUMENT, name + "." + field.name() + " is wider than 128 bits"};
            const auto &notes = field.annotations();
            bool is_ticket = std::find(notes.begin(), notes.end(), "@p4vs_hold_ticket") != notes.end();
            fields_.push_back({field.id(), field.name(), offset, static_cast<unsigned>(field.bitwidth()), is_ticket,
                               field.name() == "port", field.name() == "mode"});
            offset += field.bitwidth();
        }
    }
    bytes_ = (offset + 7) / 8;
}

void PacketHeader::Encode(const u8 *frame, u32 length, u32 ticket, rt::PacketIn *packet) const {
    // The program may send the CPU port a frame without the header.
    unsigned header = length >= bytes_ ? bytes_ : 0;
    packet->set_payload(frame + header, length - header);
    for (const Field &field : fields_) {
        rt::PacketMetadata *metadata = packet->add_metadata();
        metadata->set_metadata_id(field.id);
        metadata->set_value(EncodeBytes(field.is_ticket ? ticket
                                        : header        ? load_bits(frame, field.offset, field.bits)
                                                        : 0));
    }
}

std::string PacketHeader::Decode(const rt::PacketOut &packet, u32 *ticket, u16 *in_port) const {
    if (static_cast<size_t>(packet.metadata_size()) != fields_.size())
        throw Error{Code::INVALID_ARGUMENT,
                    "a packet-out needs " + std::to_string(fields_.size()) + " metadata values"};
    std::string frame(bytes_, '\0');
    *ticket = 0;
    *in_port = P4_CPU_PORT;
    bool names_output = false;
    for (const Field &field : fields_) {
        auto given = std::find_if(packet.metadata().begin(), packet.metadata().end(),
                                  [&](const auto &metadata) { return metadata.metadata_id() == field.id; });
        if (given == packet.metadata().end())
            throw Error{Code::INVALID_ARGUMENT, "the packet-out lacks its metadata " + field.name};
        Wide value = DecodeBytes(given->value(), field.bits, field.name.c_str(), Code::INVALID_ARGUMENT);
        store_bits(reinterpret_cast<u8 *>(frame.data()), field.offset, field.bits, value);
        if (field.is_ticket)
            *ticket = static_cast<u32>(value);
        if (field.is_port)
            *in_port = static_cast<u16>(value);
        names_output |= field.is_mode && !value;
    }
    if (names_output)
        *in_port = P4_CPU_PORT;
    return frame + packet.payload();
}

} // namespace p4vs

// A program's packet_in or packet_out header, which P4Runtime carries as metadata beside the frame.
#pragma once

#include "common.h"

#include <vector>

namespace p4vs {

class PacketHeader {
  public:
    PacketHeader(const info::P4Info &p4info, const std::string &name);

    // The field annotated @p4vs_hold_ticket, if there is one, carries `ticket`.
    void Encode(const u8 *frame, u32 length, u32 ticket, rt::PacketIn *packet) const;
    // `in_port` is the field named `port`. It is the CPU port if there is none, or if a field named `mode` is 0.
    std::string Decode(const rt::PacketOut &packet, u32 *ticket, u16 *in_port) const;

  private:
    struct Field {
        u32 id;
        std::string name;
        unsigned offset, bits;
        bool is_ticket, is_port, is_mode;
    };

    std::vector<Field> fields_;
    unsigned bytes_ = 0;
};

} // namespace p4vs

struct tunnel_key_t {
    @field_list(CARRIED) bit<32> source;  // names the outer headers that the packet came in; 0 for none
}

// What the two tunnel passes know about a packet.
struct tunnel_metadata_t {
    // The replica's end that names the outer headers to add; 0 in any other pass.
    @field_list(CARRIED) bit<32> end_id;
    @field_list(CARRIED) bit<8> variant;
    @field_list(CARRIED) bit<16> source_port;
    bit<8> checksum;  // the UDP or GRE header that is added has one

    bit<8> from_underlay;
    bit<8> fault;  // the event that the parser wants counted
    bit<16> zero;
}

#define TUNNEL_KEY(match_kind) \
    meta.key.tunnel.source : match_kind @id(64) @name("tunnel_source");

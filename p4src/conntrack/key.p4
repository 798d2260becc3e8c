// What the connection tracker has said of a packet. The last seven are its connection's first direction.
struct connection_key_t {
    @field_list(CARRIED) bit<8> flags;
    @field_list(CARRIED) bit<16> zone;
    @field_list(CARRIED) bit<32> mark;
    @field_list(CARRIED) bit<128> label;
    @field_list(CARRIED) bit<8> nw_proto;
    @field_list(CARRIED) ipv4_address_t nw_src;
    @field_list(CARRIED) ipv4_address_t nw_dst;
    @field_list(CARRIED) ipv6_address_t ipv6_src;
    @field_list(CARRIED) ipv6_address_t ipv6_dst;
    @field_list(CARRIED) bit<16> tp_src;
    @field_list(CARRIED) bit<16> tp_dst;
}

// For a packet that the tracker itself has sent round again, to the same `ct` action. Otherwise zero.
struct detour_t {
    @field_list(CARRIED) bit<32> datagram;  // it is made of this datagram's fragments
    @field_list(CARRIED) bit<8> tracked;    // it has its state already
}

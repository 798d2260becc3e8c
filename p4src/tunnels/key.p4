struct tunnel_key_t {
    @field_list(CARRIED) bit<32> source;  // names the outer headers that the packet came in; 0 for none
}

#define TUNNEL_KEY(match_kind) \
    meta.key.tunnel.source : match_kind @id(64) @name("tunnel_source");

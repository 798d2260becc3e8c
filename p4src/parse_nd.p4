// The parser's states for IPv6 neighbour discovery. It follows two options, of which the first is 8 bytes long.

state check_nd {
    meta.key.nd_reserved = packet.lookahead<bit<32>>();
    transition select(remaining >= 24) {
        true: parse_nd;
        default: accept;
    }
}

state parse_nd {
    packet.extract(hdr.nd);
    remaining = remaining - 24;
    meta.key.nd_target = hdr.nd.target;
    transition select(remaining >= 8) {
        true: parse_first_option;
        default: accept;
    }
}

state parse_first_option {
    packet.extract(hdr.nd_option0);
    header_bytes = (bit<32>)hdr.nd_option0.length << 3;
    transition select(hdr.nd_option0.option_type, hdr.nd_option0.length) {
        (ND_SOURCE_ADDRESS, 1): key_first_source;
        (ND_TARGET_ADDRESS, 1): key_first_target;
        default: after_first_option;
    }
}

state key_first_source {
    meta.key.nd_options_type = ND_SOURCE_ADDRESS;
    meta.key.arp_sha = hdr.nd_option0.address;
    transition after_first_option;
}

state key_first_target {
    meta.key.nd_options_type = ND_TARGET_ADDRESS;
    meta.key.arp_tha = hdr.nd_option0.address;
    transition after_first_option;
}

state after_first_option {
    transition select(header_bytes == 8 && remaining >= 16) {
        true: parse_second_option;
        default: after_last_option;
    }
}

state parse_second_option {
    packet.extract(hdr.nd_option1);
    remaining = remaining - 8;
    header_bytes = (bit<32>)hdr.nd_option1.length << 3;
    transition select(hdr.nd_option1.option_type, hdr.nd_option1.length) {
        (ND_SOURCE_ADDRESS, 1): key_second_source;
        (ND_TARGET_ADDRESS, 1): key_second_target;
        default: after_last_option;
    }
}

state key_second_source {
    repeated = meta.key.arp_sha != 0;
    meta.key.arp_sha = hdr.nd_option1.address;
    transition check_second_address;
}

state key_second_target {
    repeated = meta.key.arp_tha != 0;
    meta.key.arp_tha = hdr.nd_option1.address;
    transition check_second_address;
}

state check_second_address {
    transition select(repeated) {
        true: forget_addresses;
        default: check_options_type;
    }
}

state forget_addresses {
    meta.key.nd_target = 0;
    meta.key.arp_sha = 0;
    meta.key.arp_tha = 0;
    transition accept;
}

state check_options_type {
    transition select(meta.key.nd_options_type) {
        0: key_second_type;
        default: after_last_option;
    }
}

state key_second_type {
    meta.key.nd_options_type = hdr.nd_option1.option_type;
    transition after_last_option;
}

state after_last_option {
    transition select(header_bytes != 0 && header_bytes + 8 <= remaining) {
        true: key_too_deep;
        default: accept;
    }
}

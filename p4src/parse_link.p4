// The parser's states for Ethernet, tags, SNAP and labels.

state check_ethernet {
    transition select(remaining >= 14) {
        true: parse_ethernet;
        default: accept;
    }
}

state parse_ethernet {
    packet.extract(hdr.ethernet);
    meta.key.pkt_len = (bit<16>)remaining;
    remaining = remaining - 14;
    meta.key.eth_dst = hdr.ethernet.dst;
    meta.key.eth_src = hdr.ethernet.src;
    meta.key.eth_type = hdr.ethernet.eth_type;
    eth_type = hdr.ethernet.eth_type;
    transition select(hdr.ethernet.eth_type) {
        ETH_TYPE_IPV4: check_ipv4;
        ETH_TYPE_8021Q: check_vlan;
        ETH_TYPE_8021AD: check_vlan;
        default: check_eth_type;
    }
}

state check_vlan {
    transition select(remaining >= 4) {
        true: parse_vlan;
        default: accept;
    }
}

state parse_vlan {
    packet.extract(hdr.vlan);
    remaining = remaining - 4;
    meta.key.vlan_tpid = hdr.ethernet.eth_type;
    meta.key.vlan_tci = hdr.vlan.tci | VLAN_PRESENT;
    meta.key.eth_type = hdr.vlan.eth_type;
    eth_type = hdr.vlan.eth_type;
    transition select((eth_type == ETH_TYPE_8021Q || eth_type == ETH_TYPE_8021AD) && remaining >= 4) {
        true: parse_inner_vlan;
        default: check_eth_type;
    }
}

state parse_inner_vlan {
    packet.extract(hdr.inner_vlan);
    remaining = remaining - 4;
    meta.key.inner_vlan_tci = hdr.inner_vlan.tci | VLAN_PRESENT;
    eth_type = hdr.inner_vlan.eth_type;
    transition check_eth_type;
}

state check_eth_type {
    transition select(eth_type >= ETH_TYPE_MIN) {
        true: choose_type_field;
        default: check_llc;
    }
}

state check_llc {
    eth_type = ETH_TYPE_NONE;
    transition select(remaining >= 8) {
        true: check_snap;
        default: choose_type_field;
    }
}

state check_snap {
    llc_snap = packet.lookahead<bit<64>>();
    transition select(llc_snap[63:40] == 0xaaaa03 && llc_snap[39:16] == 0) {
        true: parse_snap;
        default: choose_type_field;
    }
}

state parse_snap {
    packet.extract(hdr.snap);
    remaining = remaining - 8;
    transition select(hdr.snap.eth_type >= ETH_TYPE_MIN) {
        true: take_snap_type;
        default: choose_type_field;
    }
}

state take_snap_type {
    eth_type = hdr.snap.eth_type;
    transition choose_type_field;
}

state choose_type_field {
    transition select(meta.key.inner_vlan_tci) {
        0: key_eth_type;
        default: key_inner_eth_type;
    }
}

state key_eth_type {
    meta.key.eth_type = eth_type;
    transition choose_network;
}

state key_inner_eth_type {
    meta.key.inner_eth_type = eth_type;
    transition choose_network;
}

state choose_network {
    transition select(eth_type) {
        ETH_TYPE_IPV4: check_ipv4;
        ETH_TYPE_IPV6: check_ipv6;
        ETH_TYPE_ARP: check_arp;
        ETH_TYPE_RARP: check_arp;
        ETH_TYPE_MPLS: check_labels;
        ETH_TYPE_MPLS_MULTICAST: check_labels;
        default: accept;
    }
}

// MPLS. Bit 8 of an entry ends the stack, and what lies behind it is not parsed.

state check_labels {
    transition select(remaining >= 4) {
        true: parse_label0;
        default: accept;
    }
}

state parse_label0 {
    packet.extract(hdr.label0);
    meta.key.mpls_lse0 = hdr.label0.entry;
    transition select(hdr.label0.entry[8:8] == 0 && remaining >= 8) {
        true: parse_label1;
        default: accept;
    }
}

state parse_label1 {
    packet.extract(hdr.label1);
    meta.key.mpls_lse1 = hdr.label1.entry;
    transition select(hdr.label1.entry[8:8] == 0 && remaining >= 12) {
        true: parse_label2;
        default: accept;
    }
}

state parse_label2 {
    packet.extract(hdr.label2);
    meta.key.mpls_lse2 = hdr.label2.entry;
    transition accept;
}

"""Headers with every field set to something that is not zero, and the flow key that each gives."""

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6ND_NS, IPv6
from scapy.layers.l2 import ARP, Ether

MAC_SRC, MAC_DST = "02:11:22:33:44:55", "02:66:77:88:99:aa"
PAYLOAD = bytes(range(31))


def eth(**fields):
    return Ether(**{"src": MAC_SRC, "dst": MAC_DST} | fields)


def ipv4(**fields):
    return IP(**{"src": "10.1.2.3", "dst": "10.4.5.6", "tos": 0x2D, "ttl": 61} | fields)


def ipv6(**fields):
    return IPv6(
        **{"src": "fd01:2:3:4:5:6:7:8", "dst": "fd09:a:b:c:d:e:f:1", "tc": 0x2D, "hlim": 61, "fl": 0xABCDE} | fields
    )


def tcp(**fields):
    return TCP(**{"sport": 1234, "dport": 80, "flags": 0x112} | fields) / PAYLOAD


def udp(**fields):
    return UDP(**{"sport": 1234, "dport": 80} | fields) / PAYLOAD


def arp(**fields):
    addresses = {"hwsrc": "02:00:00:00:01:02", "psrc": "10.1.2.3", "hwdst": "02:00:00:00:03:04", "pdst": "10.4.5.6"}
    return ARP(**{"op": 2} | addresses | fields)


def labels(*entries):
    return b"".join(entry.to_bytes(4, "big") for entry in entries)


def solicitation(**fields):
    return ICMPv6ND_NS(**{"tgt": "fd00::77", "res": 0x12345678} | fields)


def link_key(eth_type):
    return {"in_port": 1, "eth_src": MAC_SRC, "eth_dst": MAC_DST, "eth_type": eth_type}


PORTS_KEY = {"tp_src": 1234, "tp_dst": 80}
TCP_KEY = PORTS_KEY | {"nw_proto": 6, "tcp_flags": 0x112}
UDP_KEY = PORTS_KEY | {"nw_proto": 17}
IPV4_KEY = link_key(0x0800) | {"nw_src": ipv4().src, "nw_dst": ipv4().dst, "nw_tos": 0x2D, "nw_ttl": 61}
IPV6_ADDRESSES_KEY = link_key(0x86DD) | {"ipv6_src": ipv6().src, "ipv6_dst": ipv6().dst}
IPV6_KEY = IPV6_ADDRESSES_KEY | {"nw_tos": 0x2D, "nw_ttl": 61, "ipv6_label": 0xABCDE}
ARP_KEY = link_key(0x0806) | {
    "nw_src": arp().psrc,
    "nw_dst": arp().pdst,
    "arp_sha": arp().hwsrc,
    "arp_tha": arp().hwdst,
}

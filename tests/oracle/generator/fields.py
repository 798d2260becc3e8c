"""The fields that the generator knows, kept apart from the field table under test.

Rules and packets draw on the same few values, so that they meet.
"""

from ipaddress import IPv4Address, IPv6Address
from random import Random
from typing import NamedTuple

from tests.oracle.case import PORTS
from tests.support.random_pipelines import IPV4S, IPV6S, L4_PORTS, TTLS, VIDS

HOSTS = (0x020000000001, 0x020000000002, 0x020000000003, 0x0A0000010004)
MACS = (*HOSTS, *HOSTS, 0x01005E000001, 0xFFFFFFFFFFFF, 0x0180C2000000)
SMALL = (0, 0, 1, 2, 3)
TAGS = tuple(0x1000 | priority << 13 | vid for vid in (*VIDS, 7, 200) for priority in (0, 0, 3))


class Field(NamedTuple):
    name: str
    width: int
    pool: tuple[int, ...] = SMALL
    access: str = "mw"  # m: maskable, w: writable
    form: str = "number"

    def draw(self, rng: Random) -> int:
        """One of the usual values, or now and then one that is a bit away."""
        return rng.choice(self.pool) ^ (1 << rng.randrange(self.width) if rng.random() < 0.12 else 0)

    def text(self, value: int) -> str:
        if self.form == "mac":
            return value.to_bytes(6).hex(":")
        if self.form == "ipv6":
            return IPv6Address(value).exploded
        if self.form == "ipv4":
            return str(IPv4Address(value))
        return str(value) if self.form == "decimal" else hex(value)

    def masked_text(self, rng: Random, value: int) -> str:
        if "m" not in self.access or rng.random() < 0.5:
            return self.text(value)
        prefix = (1 << self.width) - (1 << rng.randrange(self.width))
        mask = rng.choice((prefix, prefix, rng.getrandbits(self.width) | 1, 1))
        if self.form == "ipv6":
            mask |= 0xF << 124  # ovs-ofctl takes a mask that starts with a digit for a prefix length
        return f"{self.text(value & mask)}/{self.text(mask)}"


def _macs(*names: str) -> tuple[Field, ...]:
    return tuple(Field(name, 48, MACS, form="mac") for name in names)


def _ipv4s(*names: str, access: str = "mw") -> tuple[Field, ...]:
    return tuple(Field(name, 32, IPV4S, access, "ipv4") for name in names)


def _ipv6s(*names: str, access: str = "mw") -> tuple[Field, ...]:
    return tuple(Field(name, 128, IPV6S, access, "ipv6") for name in names)


def _ports(protocol: str, access: str = "mw") -> tuple[Field, ...]:
    return tuple(Field(f"{protocol}_{end}", 16, L4_PORTS, access) for end in ("src", "dst"))


REGISTERS = (*(Field(f"reg{n}", 32) for n in range(4)), Field("metadata", 64))
RARE_REGISTERS = (
    *(Field(f"reg{n}", 32) for n in range(4, 16)),
    *(Field(f"xreg{n}", 64, (0, 1, 1 << 32, 2 << 32 | 1)) for n in range(8)),
    *(Field(f"xxreg{n}", 128, (0, 1, 1 << 96, 1 << 64)) for n in range(4)),
)
METADATA = (
    Field("pkt_mark", 32),
    Field("tun_id", 64),
    *_ipv4s("tun_src", "tun_dst"),
    *_ipv6s("tun_ipv6_src", "tun_ipv6_dst"),
    Field("tun_gbp_id", 16),
    Field("tun_gbp_flags", 8),
    Field("tun_flags", 1, (0, 1)),
    Field("tun_metadata0", 32),
    Field("tun_metadata5", 128),
)
IN_PORT = Field("in_port", 16, PORTS, "w", "decimal")
VLAN_TCI = Field("vlan_tci", 16, TAGS)
ETHERNET = _macs("eth_src", "eth_dst")
CONNECTION = (Field("ct_zone", 16, (0, 1, 2), ""), Field("ct_mark", 32, access="m"), Field("ct_label", 128, access="m"))
ORIGINAL_PORTS = (Field("ct_nw_proto", 8, (1, 6, 17, 58), ""), *_ports("ct_tp", "m"))
ORIGINAL_IPV4 = _ipv4s("ct_nw_src", "ct_nw_dst", access="m")
ORIGINAL_IPV6 = _ipv6s("ct_ipv6_src", "ct_ipv6_dst", access="m")

_IP = (Field("ip_dscp", 6, (0, 0, 8, 46), "w"), Field("nw_ecn", 2, SMALL, "w"), Field("nw_ttl", 8, TTLS, "w"))
_IPV4 = (*_ipv4s("ip_src", "ip_dst"), *_IP)
_IPV6 = (*_ipv6s("ipv6_src", "ipv6_dst"), Field("ipv6_label", 20, (0, 5)), *_IP)
_TCP = (*_ports("tcp"), Field("tcp_flags", 12, (0x02, 0x12, 0x10, 0x10, 0x18, 0x11, 0x04), "m"))
_ARP = (Field("arp_op", 8, (1, 2), ""), *_ipv4s("arp_spa", "arp_tpa"), *_macs("arp_sha", "arp_tha"))
_ND = (*_IPV6, *_ipv6s("nd_target"))
_MPLS = (
    Field("mpls_label", 20, (3, 17, 100), "w"),  # not 0, since Open vSwitch can abort on an entry that is all zeros
    Field("mpls_tc", 3, SMALL, "w"),
    Field("mpls_ttl", 8, TTLS, "w"),
    Field("mpls_bos", 1, (0, 1, 1), ""),
)
SOLICIT, ADVERT = "icmp6,icmpv6_type=135,icmpv6_code=0", "icmp6,icmpv6_type=136,icmpv6_code=0"


class Kind(NamedTuple):
    """A kind of packet. Its name in KINDS is how a match asks for it."""

    eth_type: int
    fields: tuple[Field, ...]
    protocol: int | None = None
    wider: str = ""  # the kind that it is a case of


KINDS = {
    "": Kind(0x88CC, ()),
    "ip": Kind(0x0800, _IPV4),
    "tcp": Kind(0x0800, _IPV4 + _TCP, 6, "ip"),
    "udp": Kind(0x0800, _IPV4 + _ports("udp"), 17, "ip"),
    "sctp": Kind(0x0800, _IPV4 + _ports("sctp"), 132, "ip"),
    "icmp": Kind(0x0800, (*_IPV4, Field("icmp_type", 8, (0, 8, 3), "w"), Field("icmp_code", 8, SMALL, "w")), 1, "ip"),
    "ipv6": Kind(0x86DD, _IPV6),
    "tcp6": Kind(0x86DD, _IPV6 + _TCP, 6, "ipv6"),
    "udp6": Kind(0x86DD, _IPV6 + _ports("udp"), 17, "ipv6"),
    "sctp6": Kind(0x86DD, _IPV6 + _ports("sctp"), 132, "ipv6"),
    "icmp6": Kind(
        0x86DD, (*_IPV6, Field("icmpv6_type", 8, (128, 129, 1), "w"), Field("icmpv6_code", 8, SMALL, "w")), 58, "ipv6"
    ),
    SOLICIT: Kind(0x86DD, _ND + _macs("nd_sll"), 58, "icmp6"),
    ADVERT: Kind(0x86DD, _ND + _macs("nd_tll"), 58, "icmp6"),
    "arp": Kind(0x0806, _ARP),
    "rarp": Kind(0x8035, _ARP),
    "mpls": Kind(0x8847, _MPLS),
    "mplsm": Kind(0x8848, _MPLS),
}
# These are only written whole, since Open vSwitch clears the rest of one that is written in part.
ND_EXTENSIONS = (Field("nd_reserved", 32, (0, 0xE0000000), ""), Field("nd_options_type", 8, (1, 2), ""))
HEADER_FIELDS = {field.name: field for kind in KINDS.values() for field in (*ETHERNET, *kind.fields, *ND_EXTENSIONS)}


def is_ip(kind: str) -> bool:
    return KINDS[kind].eth_type in (0x0800, 0x86DD)


def is_ipv6(kind: str) -> bool:
    return KINDS[kind].eth_type == 0x86DD


def is_mpls(kind: str) -> bool:
    return kind in ("mpls", "mplsm")


def has_ports(kind: str) -> bool:
    return KINDS[kind].protocol in (6, 17, 132)

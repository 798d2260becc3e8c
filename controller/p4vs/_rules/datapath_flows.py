"""Respells a flow as the datapath shows it, such as `in_port(1),eth_type(0x0800),ipv4(ttl=64)`, as a packet's terms."""

from collections.abc import Iterator

from p4vs._errors import P4vsError
from p4vs._flow.forms import parse_number
from p4vs._flow.words import one_of, quoted
from p4vs._rules.tokens import split_argument, split_words

_SCALARS = {name: name for name in ("in_port", "recirc_id", "dp_hash", "skb_priority", "eth_type", "tcp_flags")}
_SCALARS |= {name: name for name in ("ct_state", "ct_zone", "ct_mark", "ct_label")} | {"skb_mark": "pkt_mark"}


def _prefixed(prefix: str, *keys: str) -> dict[str, str]:
    return {key: prefix + key for key in keys}


_IP = _prefixed("nw_", "proto", "ttl", "frag")
_PORTS = _prefixed("tp_", "src", "dst")
_ORIGINAL = (
    {"proto": "ct_nw_proto"} | _prefixed("ct_", "tp_src", "tp_dst") | {"src_port": "ct_tp_src", "dst_port": "ct_tp_dst"}
)
# The field that each key of a header is.
_HEADERS = {
    "eth": _prefixed("eth_", "src", "dst"),
    "vlan": {"vid": "dl_vlan", "pcp": "dl_vlan_pcp"},
    "mpls": _prefixed("mpls_", "label", "tc", "ttl", "bos"),
    "ipv4": _IP | _prefixed("nw_", "src", "dst", "tos"),
    "ipv6": _IP | _prefixed("ipv6_", "src", "dst", "label") | {"tclass": "nw_tos", "hlimit": "nw_ttl"},
    "arp": {"sip": "arp_spa", "tip": "arp_tpa"} | _prefixed("arp_", "op", "sha", "tha"),
    **dict.fromkeys(("tcp", "udp", "sctp"), _PORTS),
    **dict.fromkeys(("icmp", "icmpv6"), _prefixed("icmp_", "type", "code")),
    "nd": _prefixed("nd_", "target", "sll", "tll"),
    "ct_tuple4": _ORIGINAL | _prefixed("ct_nw_", "src", "dst"),
    "ct_tuple6": _ORIGINAL | _prefixed("ct_ipv6_", "src", "dst"),
    "tunnel": {"tun_id": "tun_id"} | _prefixed("tun_", "src", "dst", "ipv6_src", "ipv6_dst", "tos", "ttl"),
}
_NOT_FIELDS = ("ufid", "packets", "bytes", "used", "flags", "dp", "packet_type")


def is_datapath_flow(words: list[str]) -> bool:
    return any(word.partition("(")[0] in (*_SCALARS, *_HEADERS) and word.endswith(")") for word in words)


def respell(words: list[str], is_inner: bool = False) -> Iterator[str]:
    for word in words:
        name, text = split_argument(word)
        if name == "actions":
            return
        key = one_of("datapath key", name, (*_SCALARS, *_HEADERS, *_NOT_FIELDS, "encap"))
        if key == "encap":
            yield from respell(split_words(text), is_inner=True)
        elif key == "vlan" and is_inner:
            yield from (term.replace("=", "1=") for term in _header(key, text))
        elif key in _SCALARS:
            yield f"{_SCALARS[key]}={text}"
        elif key in _HEADERS:
            yield from _header(key, text)


def _header(name: str, text: str) -> Iterator[str]:
    for key, value in map(split_argument, split_words(text)):
        if name == "tunnel" and key in ("flags", "tp_src", "tp_dst"):
            continue  # rules cannot see them
        field = _HEADERS[name][one_of(f"key of {name}", key, _HEADERS[name])]
        if field != "nw_tos":
            yield f"{field}={value}"
        elif "/" in value:
            raise P4vsError(f"{quoted(f'{key}={value}')} is not exact; a packet has one value in each field")
        else:
            traffic_class = parse_number(value, 8)
            yield from (f"nw_tos={traffic_class & ~3}", f"nw_ecn={traffic_class & 3}")

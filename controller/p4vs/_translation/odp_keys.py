"""Prints matches in Open vSwitch's datapath syntax, with OpenFlow port numbers."""

from collections.abc import Iterator, Mapping

from p4vs._flow import fields as f
from p4vs._flow import forms
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._rules.tunnel_options import TunnelOption

TlvMap = Mapping[int, TunnelOption]

# The parts of each datapath key, as LABEL:FIELD.
_KEYS = {
    "eth": "src:eth_src dst:eth_dst",
    "vlan": "vid:dl_vlan pcp:dl_vlan_pcp",
    "ipv4": "src:ip_src dst:ip_dst proto:nw_proto tos:nw_tos ttl:nw_ttl frag:ip_frag",
    "ipv6": "src:ipv6_src dst:ipv6_dst label:ipv6_label proto:nw_proto tclass:nw_tos hlimit:nw_ttl frag:ip_frag",
    "arp": "sip:arp_spa tip:arp_tpa op:arp_op sha:arp_sha tha:arp_tha",
    "tcp": "src:tcp_src dst:tcp_dst",
    "udp": "src:udp_src dst:udp_dst",
    "sctp": "src:sctp_src dst:sctp_dst",
    "icmp": "type:icmp_type code:icmp_code",
    "icmpv6": "type:icmpv6_type code:icmpv6_code",
    "nd": "target:nd_target sll:nd_sll tll:nd_tll",
    "nd_ext": "nd_reserved:nd_reserved nd_options_type:nd_options_type",
    "ct_tuple4": "src:ct_nw_src dst:ct_nw_dst proto:ct_nw_proto tp_src:ct_tp_src tp_dst:ct_tp_dst",
    "ct_tuple6": "src:ct_ipv6_src dst:ct_ipv6_dst proto:ct_nw_proto src_port:ct_tp_src dst_port:ct_tp_dst",
    "tunnel": "tun_id:tun_id src:tun_src dst:tun_dst ipv6_src:tun_ipv6_src ipv6_dst:tun_ipv6_dst"
    " tos:tun_tos ttl:tun_ttl",
    "gbp": "id:tun_gbp_id flags:tun_gbp_flags",
}
_PARTS = {
    key: [(label, f.FIELDS_BY_NAME[name]) for label, name in (part.split(":") for part in parts.split())]
    for key, parts in _KEYS.items()
}
_NETWORK_KEYS = {p.ETH_IPV4: "ipv4", p.ETH_IPV6: "ipv6", p.ETH_ARP: "arp", p.ETH_RARP: "arp"}
_TRANSPORT_KEYS = {p.TCP: "tcp", p.UDP: "udp", p.SCTP: "sctp", p.ICMP: "icmp", p.ICMPV6: "icmpv6"}
_IN_HEX = ("nw_tos", "ipv6_label", "tun_tos", "ct_zone", "nd_reserved")
_TUNNEL_FLAGS = {"df": 2, "csum": 4, "key": 8, "oam": 1}


def format_megaflow(value: int, mask: int, tlv_map: TlvMap | None = None) -> str:
    value &= mask
    metadata = (
        f"recirc_id({forms.HEX.format_value(s.SLOTS['recirc_id'].get(value))})",
        *_plain(value, mask, "dp_hash"),
        format_tunnel(value, mask, tlv_map),
        f"in_port({s.IN_PORT.get(value)})",
        *_plain(value, mask, "ct_state", "ct_zone", "ct_mark", "ct_label"),
        format_key("ct_tuple6" if s.network_type(value) == p.ETH_IPV6 else "ct_tuple4", value, mask),
    )
    return _joined(
        *metadata, format_key("eth", value, mask) or "eth()", _from_the_tags(value, mask), _length(value, mask)
    )


def header_keys(eth_type: int, protocol: int) -> Iterator[str]:
    """The keys that such a packet has, past its link layer."""
    if eth_type in _NETWORK_KEYS:
        yield _NETWORK_KEYS[eth_type]
    if (eth_type, protocol) in s.L4_BITS_BY_PROTOCOL:
        yield _TRANSPORT_KEYS[protocol]
    if (eth_type, protocol) == (p.ETH_IPV6, p.ICMPV6):
        yield from ("nd", "nd_ext")


def format_key(key: str, value: int, mask: int) -> str:
    """Empty if the mask has none of it."""
    parts = _parts(key, value, mask)
    return f"{key}({parts})" if parts else ""


def format_label(entry: int, mask: int | None = None) -> str:
    parts = []
    for label in ("label", "tc", "ttl", "bos"):
        field = f.FIELDS_BY_NAME[f"mpls_{label}"]
        value, part_mask = (field.get(number << s.MPLS_SLOTS[0].offset) for number in (entry, mask or 0))
        shown = part_mask if field.width < 4 else hex(part_mask)
        parts.append(f"{label}={value}" if mask is None else f"{label}={value}/{shown}")
    return ",".join(parts)


def format_tunnel(value: int, mask: int, tlv_map: TlvMap | None) -> str:
    if not mask & (s.TUNNEL_BITS | s.OPTION_BITS):
        return ""
    gbp, options = format_key("gbp", value, mask), "".join(_options(value, mask, tlv_map or {}))
    flags, flags_mask = s.SLOTS["tun_flags"].get(value), s.SLOTS["tun_flags"].get(mask)
    if flags & flags_mask == flags_mask:
        named = "|".join(name for name, bit in _TUNNEL_FLAGS.items() if flags_mask & bit)
    else:
        named = "".join("-+"[bool(flags & bit)] + name for name, bit in _TUNNEL_FLAGS.items() if flags_mask & bit)
    extras = (gbp and f"vxlan({gbp})", options and f"geneve({options})", named and f"flags({named})")
    return f"tunnel({_joined(_parts('tunnel', value, mask), *extras)})"


def _options(value: int, mask: int, tlv_map: TlvMap) -> Iterator[str]:
    for number in range(s.SLOTS["tun_options"].width):
        slot = s.SLOTS[f"tun_metadata{number}"]
        if data_mask := slot.get(mask):
            option = tlv_map.get(number)
            name = f"class={option.option_class:#x},type={option.type:#x},len={option.length}" if option else slot.name
            whole = forms.ones(8 * option.length if option else slot.width)
            yield f"{{{name},{forms.HEX.format(slot.get(value), data_mask & whole, whole.bit_length())}}}"


def _joined(*parts: str) -> str:
    return ",".join(filter(None, parts))


def _from_the_tags(value: int, mask: int) -> str:
    eth_type = s.network_type(value)
    text = _joined(
        f"eth_type({eth_type:#06x})" if mask & s.ETH_TYPE.mask else "eth_type(0/0)",
        _labels(value, mask),
        *(format_key(key, value, mask) for key in header_keys(eth_type, s.NW_PROTO.get(value))),
        *_plain(value, mask, "tcp_flags", *(added.name for added in s.ADDED_FIELDS)),
    )
    for tpid, tci in ((s.ETH_TYPE, s.INNER_VLAN_TCI), (s.VLAN_TPID, s.VLAN_TCI)):
        if tci.get(value) & p.TCI_PRESENT:
            tag = _parts("vlan", tci.get(value) << s.VLAN_TCI.offset, tci.get(mask) << s.VLAN_TCI.offset)
            text = f"eth_type({tpid.get(value) or p.ETH_VLAN:#06x}),vlan({tag}),encap({text})"
    return text


def _labels(value: int, mask: int) -> str:
    depth = max((number for number, slot in enumerate(s.MPLS_SLOTS, 1) if slot.mask & mask), default=0)
    entries = ",".join(format_label(slot.get(value), slot.get(mask)) for slot in s.MPLS_SLOTS[:depth])
    return entries and f"mpls({entries})"


def _length(value: int, mask: int) -> str:
    """Open vSwitch has no such key: its datapath compares the length in an action."""
    slot = s.SLOTS["pkt_len"]
    return f"pkt_len({forms.DECIMAL.format(slot.get(value), slot.get(mask), slot.width)})" if mask & slot.mask else ""


def _plain(value: int, mask: int, *names: str) -> Iterator[str]:
    """Keys that hold one field each."""
    for field in (f.FIELDS_BY_NAME[name] for name in names):
        if field.get(mask):
            yield f"{field.name}({_part(field, field.get(value), field.get(mask), field.stored)})"


def _parts(key: str, value: int, mask: int) -> str:
    parts = []
    for label, field in _PARTS[key]:
        whole = 0xFF if field.name == "nw_tos" else field.stored  # a datapath's TOS includes the ECN bits
        if part_mask := mask >> field.offset & whole:
            parts.append(f"{label}={_part(field, value >> field.offset & part_mask, part_mask, whole)}")
    return ",".join(parts)


def _part(field: f.Field, value: int, mask: int, whole: int) -> str:
    form = forms.HEX if field.name in _IN_HEX else field.form
    if form in (forms.FRAGMENT, forms.TCP_FLAGS, forms.CT_STATE):
        return form.format(value, mask, field.width)
    if mask == whole:
        return form.format_value(value)
    return f"{form.format_value(value)}/{(forms.HEX if form is forms.DECIMAL else form).format_value(mask)}"

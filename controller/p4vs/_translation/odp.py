"""Prints megaflows and their actions in Open vSwitch's datapath syntax, with OpenFlow port numbers."""

from collections.abc import Iterable, Iterator

from p4vs._flow import fields as f
from p4vs._flow import forms
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._translation.replicas import Replica, Rewrite

# The parts of each datapath key, as LABEL:FIELD.
_KEYS = {
    "eth": "src:eth_src dst:eth_dst",
    "ipv4": "src:ip_src dst:ip_dst proto:nw_proto tos:nw_tos ttl:nw_ttl frag:ip_frag",
    "ipv6": "src:ipv6_src dst:ipv6_dst label:ipv6_label proto:nw_proto tclass:nw_tos hlimit:nw_ttl frag:ip_frag",
    "arp": "sip:arp_spa tip:arp_tpa op:arp_op sha:arp_sha tha:arp_tha",
    "tcp": "src:tcp_src dst:tcp_dst",
    "udp": "src:udp_src dst:udp_dst",
    "sctp": "src:sctp_src dst:sctp_dst",
    "icmp": "type:icmp_type code:icmp_code",
    "icmpv6": "type:icmpv6_type code:icmpv6_code",
}
_PARTS = {
    key: [(label, f.FIELDS_BY_NAME[name]) for label, name in (part.split(":") for part in parts.split())]
    for key, parts in _KEYS.items()
}
_NETWORK_KEYS = {p.ETH_IPV4: "ipv4", p.ETH_IPV6: "ipv6", p.ETH_ARP: "arp", p.ETH_RARP: "arp"}
_TRANSPORT_KEYS = {p.TCP: "tcp", p.UDP: "udp", p.SCTP: "sctp", p.ICMP: "icmp", p.ICMPV6: "icmpv6"}
_TCP_FLAGS = s.SLOTS["tcp_flags"]

_Tag = tuple[int, int]


def format_megaflow(value: int, mask: int) -> str:
    value &= mask
    inner = [f"eth_type({s.ETH_TYPE.get(value):#06x})", *filter(None, (_key(k, value, mask) for k in _keys(value)))]
    if mask & _TCP_FLAGS.mask:
        inner.append(f"tcp_flags({forms.TCP_FLAGS.format(_TCP_FLAGS.get(value), _TCP_FLAGS.get(mask), 12)})")
    for field in (f.FIELDS_BY_NAME[added.name] for added in s.ADDED_FIELDS):
        if field.get(mask):
            inner.append(f"{field.name}({_part(field, field.get(value), field.get(mask), field.stored)})")
    if value & s.VLAN_PRESENT:
        tpid = s.VLAN_TPID.get(value) or p.ETH_VLAN
        inner = [f"eth_type({tpid:#06x})", f"vlan({_tci(value, mask)})", f"encap({','.join(inner)})"]
    recirc_id = forms.HEX.format_value(s.SLOTS["recirc_id"].get(value))
    ethernet = _key("eth", value, mask) or "eth()"
    return ",".join((f"recirc_id({recirc_id})", f"in_port({s.IN_PORT.get(value)})", ethernet, *inner))


def format_actions(flow: int, replicas: Iterable[Replica]) -> str:
    """Datapath actions run one after another, so each replica is printed as a change from the last."""
    actions: list[str] = []
    previous = Rewrite()
    for port, rewrite, _ in replicas:
        actions += _sets(flow, previous, rewrite)
        actions += _tag_actions(flow, previous, rewrite)
        actions.append(str(port))
        previous = rewrite
    return ",".join(actions) or "drop"


def _keys(flow: int) -> Iterator[str]:
    eth_type, protocol = s.ETH_TYPE.get(flow), s.NW_PROTO.get(flow)
    if eth_type in _NETWORK_KEYS:
        yield _NETWORK_KEYS[eth_type]
    if (eth_type, protocol) in s.L4_BITS_BY_PROTOCOL:
        yield _TRANSPORT_KEYS[protocol]


def _key(key: str, value: int, mask: int) -> str:
    parts = []
    for label, field in _PARTS[key]:
        whole = 0xFF if field.name == "nw_tos" else field.stored  # a datapath's TOS includes the ECN bits
        if part_mask := mask >> field.offset & whole:
            parts.append(f"{label}={_part(field, value >> field.offset & part_mask, part_mask, whole)}")
    return f"{key}({','.join(parts)})" if parts else ""


def _part(field: f.Field, value: int, mask: int, whole: int) -> str:
    form = forms.HEX if field.name in ("nw_tos", "ipv6_label") else field.form
    if form is forms.FRAGMENT:
        return form.format(value, mask, field.width)
    if mask == whole:
        return form.format_value(value)
    return f"{form.format_value(value)}/{(forms.HEX if form is forms.DECIMAL else form).format_value(mask)}"


def _tci(value: int, mask: int) -> str:
    parts = []
    for label, field in (("vid", f.FIELDS_BY_NAME["dl_vlan"]), ("pcp", f.FIELDS_BY_NAME["dl_vlan_pcp"])):
        if field.get(mask):
            parts.append(f"{label}={_part(field, field.get(value), field.get(mask), field.stored)}")
    return ",".join(parts)


def _sets(flow: int, previous: Rewrite, rewrite: Rewrite) -> Iterator[str]:
    before, after = (flow & ~each.mask | each.value for each in (previous, rewrite))
    changed = before ^ after | rewrite.mask & ~previous.mask
    mask = (previous.mask | rewrite.mask) & sum(slot.mask for slot in s.PACKET_SLOTS if slot.mask & changed)
    for key in ("eth", *_keys(flow)):
        if text := _key(key, after, mask):
            yield f"set({text})"


def _tag_actions(flow: int, previous: Rewrite, rewrite: Rewrite) -> Iterator[str]:
    before, after = _tags(flow, previous), _tags(flow, rewrite)
    while before and after and before[-1] == after[-1]:
        del before[-1], after[-1]
    yield from ["pop_vlan"] * len(before)
    for tpid, tci in reversed(after):
        kind = "" if tpid == p.ETH_VLAN else f"tpid={tpid:#06x},"
        yield f"push_vlan({kind}vid={tci & p.TCI_VID},pcp={tci >> p.TCI_PCP_SHIFT})"


def _tags(flow: int, rewrite: Rewrite) -> list[_Tag]:
    kept = flow & s.VLAN_PRESENT and not rewrite.pop_vlans
    return [*rewrite.push_vlans, *([(s.VLAN_TPID.get(flow), s.VLAN_TCI.get(flow))] if kept else [])]

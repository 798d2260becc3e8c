"""Between a flow as the datapath has it, and as rules see it.

The datapath's `eth_type` is the type after the first tag, and it parses on behind a second. Rules see
one tag and nothing behind it, or with `vlan_limit` 2, two tags and the type after them.
"""

from typing import NamedTuple

from p4vs._flow import protocols as p
from p4vs._flow import slots as s

_ETHERNET = s.bits_of("eth_src", "eth_dst")
_INNER_TCI, _INNER_TYPE = s.INNER_VLAN_TCI, s.INNER_ETH_TYPE
_TYPES = s.ETH_TYPE.mask | _INNER_TYPE.mask
_ICMP_TYPE = s.SLOTS["tp_src"]
_HIDDEN = s.PACKET_BITS & ~s.L2_BITS | s.INNER_VLAN_BITS
_ALWAYS_PINNED = s.bits_of("in_port", "recirc_id", "eth_type")
_IPV6 = p.ETH_IPV6 << s.ETH_TYPE.offset


class Kind(NamedTuple):
    """What follows from an Ethernet type."""

    pinned: int
    own: int  # the other header bits are zero, or pinned whatever the rules say
    rewritable: int


def _kind(eth_type: int | None) -> Kind:
    present = s.L2_BITS if eth_type is None else s.BITS_BY_ETH_TYPE[eth_type]
    present |= s.ND_BITS if eth_type == p.ETH_IPV6 else 0
    above_ethernet = 0 if eth_type == p.ETH_RARP else present & ~s.L2_BITS & ~s.MPLS_BITS
    own = present & ~s.INNER_VLAN_BITS & ~s.bits_of("dp_hash")
    return Kind(_ALWAYS_PINNED | present & s.bits_of("nw_frag"), own, above_ethernet | _ETHERNET)


KINDS = {eth_type << s.ETH_TYPE.offset: _kind(eth_type) for eth_type in s.BITS_BY_ETH_TYPE}
OTHER_KIND = _kind(None)
TAG_TYPES = frozenset(tpid << s.ETH_TYPE.offset for tpid in p.VLAN_TPIDS)


def behind_two_tags(flow: int, vlan_limit: int) -> tuple[int, Kind, int]:
    """For a flow whose type is a tag's: the rules' view, its kind, and its second tag in the first one's place."""
    if vlan_limit == 1:
        return flow & ~_HIDDEN, OTHER_KIND, 0
    if not flow & s.INNER_VLAN_PRESENT:
        return flow, OTHER_KIND._replace(pinned=_ALWAYS_PINNED | s.INNER_VLAN_PRESENT), 0
    eth_type = _INNER_TYPE.get(flow) << s.ETH_TYPE.offset
    pinned, own, rewritable = KINDS.get(eth_type, OTHER_KIND)
    kind = Kind(pinned | _TYPES | s.INNER_VLAN_PRESENT, own & ~_TYPES | _INNER_TCI.mask, rewritable)
    tag = s.ETH_TYPE.get(flow) << s.VLAN_TPID.offset | _INNER_TCI.get(flow) << s.VLAN_TCI.offset
    return flow & ~_TYPES | eth_type, kind, tag


def transport_bits(view: int) -> int:
    """The L4 bits that this packet has."""
    if view & s.FRAG_LATER:
        return 0
    return s.L4_BITS_BY_PROTOCOL.get((s.ETH_TYPE.get(view), s.NW_PROTO.get(view)), 0)


def _is_neighbour_discovery(view: int) -> bool:
    return s.NW_PROTO.get(view) == p.ICMPV6 and _ICMP_TYPE.get(view) in (p.ND_SOLICIT, p.ND_ADVERT)


def with_prerequisites(mask: int, view: int) -> int:
    """Adds the bits that decide whether a field is there, and drops those that they show to be zero."""
    if mask & s.ND_BITS and view & s.ETH_TYPE.mask == _IPV6:
        mask |= s.NW_PROTO.mask | (s.ICMP_BITS if s.NW_PROTO.get(view) == p.ICMPV6 else 0)
        if not _is_neighbour_discovery(view):
            mask &= ~s.ND_BITS
    if mask & s.L4_BITS:
        mask = mask & ~s.L4_BITS | mask & transport_bits(view) | s.NW_PROTO.mask
    if mask & s.VLAN_BITS:
        mask = (mask if view & s.VLAN_PRESENT else mask & ~s.VLAN_BITS) | s.VLAN_PRESENT
    return mask


def as_rules_see_it(flow: int, vlan_limit: int) -> int:
    return behind_two_tags(flow, vlan_limit)[0] if flow & s.ETH_TYPE.mask in TAG_TYPES else flow

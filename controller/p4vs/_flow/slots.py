"""The layout of a flow.

A flow is one integer, so a masked lookup is one `&` and one dict probe. A *slot* is a run of its bits.
"""

from dataclasses import dataclass

from p4vs._flow import forms
from p4vs._flow import protocols as p
from p4vs._flow.forms import Form, ones


@dataclass(frozen=True, slots=True)
class Slot:
    name: str
    offset: int
    width: int
    mask: int  # in flow position

    def get(self, flow: int) -> int:
        return (flow & self.mask) >> self.offset


@dataclass(frozen=True, slots=True)
class AddedField:
    """A match field that Open vSwitch lacks: `width` bits from bit `start` of an IPv4, IPv6 or ARP header."""

    name: str
    eth_type: int
    start: int
    width: int
    form: Form = forms.DECIMAL


# A row here gives a field its slot, its syntax, its place in megaflows and its reader. See examples/add-a-field.
ADDED_FIELDS: list[AddedField] = [
    # AddedField(NAME, ETHERNET TYPE, start=BIT, width=BITS),
]


def _lay_out(start: int, **widths: int) -> dict[str, Slot]:
    slots = {}
    for name, width in widths.items():
        slots[name] = Slot(name, start, width, ones(width) << start)
        start += width
    return slots


def _after(slots: dict[str, Slot]) -> int:
    return max(slot.offset + slot.width for slot in slots.values())


# Lowest bits first. What rules match most lies lowest, since `&` costs by the length of the
# shorter integer; neighbours on the wire are neighbours here, so that one read fills several.
_HEADERS = _lay_out(
    0,
    tp_dst=16,
    tp_src=16,
    nw_dst=32,
    nw_src=32,
    nw_proto=8,
    nw_ttl=8,
    nw_tos=8,
    tcp_flags=12,
    nw_frag=3,
    pkt_len=16,
    in_port=16,
    eth_type=16,  # what follows the first tag, which may be a second tag's TPID
    eth_src=48,
    eth_dst=48,
    vlan_tci=16,
    vlan_tpid=16,
    inner_vlan_tci=16,
    inner_eth_type=16,  # what follows the second tag
    recirc_id=32,
    dp_hash=32,
    arp_tha=48,  # or neighbour discovery's target link address
    arp_sha=48,  # or its source link address
    ipv6_label=20,
    ipv6_dst=128,
    ipv6_src=128,
    nd_target=128,
    nd_reserved=32,
    nd_options_type=8,
    mpls_lse2=32,
    mpls_lse1=32,
    mpls_lse0=32,  # the outermost
    **{added.name: added.width for added in ADDED_FIELDS},
)
# These never reach the datapath. reg0 lies highest, because it is the top half of xreg0.
_PIPELINE = _lay_out(
    _after(_HEADERS),
    metadata=64,
    **{f"reg{n}": 32 for n in reversed(range(16))},
    conj_id=32,
    actset_output=16,
    pkt_mark=32,
    skb_priority=32,
    packet_type=32,
    ct_cleared=1,  # the datapath still carries a connection that `ct_clear` has disowned
    bridge=32,  # whose rules see the flow; 0 in a switch that has just one
)
_CONNECTION = _lay_out(
    _after(_PIPELINE),
    ct_state=8,
    ct_zone=16,
    ct_mark=32,
    ct_label=128,
    ct_nw_proto=8,
    ct_tp_dst=16,
    ct_tp_src=16,
    ct_nw_dst=32,
    ct_nw_src=32,
    ct_ipv6_dst=128,
    ct_ipv6_src=128,
)
_TUNNEL = _lay_out(
    _after(_CONNECTION),
    tun_id=64,
    tun_dst=32,
    tun_src=32,
    tun_flags=16,
    tun_tos=8,
    tun_ttl=8,
    tun_gbp_id=16,
    tun_gbp_flags=8,
    tun_ipv6_dst=128,
    tun_ipv6_src=128,
    tun_options=64,  # bit N: the packet has tun_metadataN
    tunnel_source=32,  # the datapath's name for all of these, and for the options
)
# Each has room for the longest Geneve option, and is a number whatever its length. Only a flow that has one is long.
_OPTIONS = _lay_out(_after(_TUNNEL), **{f"tun_metadata{n}": 124 * 8 for n in range(64)})
SLOTS = _HEADERS | _PIPELINE | _CONNECTION | _TUNNEL | _OPTIONS

PACKET_SLOTS = tuple(_HEADERS.values())
CT_SLOTS = tuple(_CONNECTION.values())
TUNNEL_SOURCE, BRIDGE = SLOTS["tunnel_source"], SLOTS["bridge"]
TUNNEL_SLOTS = tuple(slot for slot in (_TUNNEL | _OPTIONS).values() if slot is not TUNNEL_SOURCE)
MATCHED_SLOTS = (*PACKET_SLOTS, *CT_SLOTS, *TUNNEL_SLOTS)  # all that a megaflow's mask can touch


def bits_of(*names: str) -> int:
    return sum(SLOTS[name].mask for name in names)


PACKET_BITS = bits_of(*_HEADERS)
PIPELINE_BITS = bits_of(*_PIPELINE)
CT_BITS = bits_of(*_CONNECTION)
TUNNEL_BITS = bits_of(*_TUNNEL)
OPTION_BITS = bits_of(*_OPTIONS)

IN_PORT, ETH_TYPE, NW_PROTO, NW_TTL = SLOTS["in_port"], SLOTS["eth_type"], SLOTS["nw_proto"], SLOTS["nw_ttl"]
VLAN_TCI, VLAN_TPID = SLOTS["vlan_tci"], SLOTS["vlan_tpid"]
VLAN_BITS = bits_of("vlan_tci", "vlan_tpid")
VLAN_PRESENT = p.TCI_PRESENT << VLAN_TCI.offset
INNER_VLAN_BITS = bits_of("inner_vlan_tci", "inner_eth_type")
INNER_VLAN_TCI, INNER_ETH_TYPE = SLOTS["inner_vlan_tci"], SLOTS["inner_eth_type"]
INNER_VLAN_PRESENT = p.TCI_PRESENT << INNER_VLAN_TCI.offset
MPLS_SLOTS = tuple(SLOTS[f"mpls_lse{n}"] for n in range(3))
MPLS_BITS = bits_of(*(slot.name for slot in MPLS_SLOTS))
ND_BITS = bits_of("nd_target", "nd_reserved", "nd_options_type", "arp_sha", "arp_tha")
FRAG_ANY = 1 << SLOTS["nw_frag"].offset
FRAG_LATER = 2 << SLOTS["nw_frag"].offset
TP_BITS = bits_of("tp_src", "tp_dst")
ICMP_BITS = 0xFF << SLOTS["tp_src"].offset | 0xFF << SLOTS["tp_dst"].offset
L4_BITS = TP_BITS | bits_of("tcp_flags")

# The packet slots that a frame can fill, by its Ethernet type. The others are always zero, but for ND_BITS.
L2_BITS = bits_of("in_port", "recirc_id", "dp_hash", "pkt_len", "eth_dst", "eth_src", "eth_type")
L2_BITS |= VLAN_BITS | INNER_VLAN_BITS
TYPED_BITS = PACKET_BITS & ~L2_BITS | ETH_TYPE.mask  # the Ethernet type, and all that depends on it
_IP_BITS = L2_BITS | bits_of("nw_proto", "nw_tos", "nw_ttl", "nw_frag") | L4_BITS
_ARP_BITS = L2_BITS | bits_of("nw_src", "nw_dst", "nw_proto", "arp_sha", "arp_tha")
BITS_BY_ETH_TYPE = {
    p.ETH_IPV4: _IP_BITS | bits_of("nw_src", "nw_dst"),
    p.ETH_IPV6: _IP_BITS | bits_of("ipv6_src", "ipv6_dst", "ipv6_label"),
    p.ETH_ARP: _ARP_BITS,
    p.ETH_RARP: _ARP_BITS,
    p.ETH_MPLS: L2_BITS | MPLS_BITS,
    p.ETH_MPLS_MULTICAST: L2_BITS | MPLS_BITS,
}
for _added in ADDED_FIELDS:
    BITS_BY_ETH_TYPE[_added.eth_type] |= bits_of(_added.name)
# The L4 bits that rules can read, by Ethernet type and IP protocol.
L4_BITS_BY_PROTOCOL = {
    (eth_type, protocol): bits
    for eth_type, icmp in ((p.ETH_IPV4, p.ICMP), (p.ETH_IPV6, p.ICMPV6))
    for protocol, bits in ((p.TCP, L4_BITS), (p.UDP, TP_BITS), (p.SCTP, TP_BITS), (icmp, ICMP_BITS))
}


def network_type(flow: int) -> int:
    """The Ethernet type behind the tags."""
    return (INNER_ETH_TYPE if flow & INNER_VLAN_PRESENT else ETH_TYPE).get(flow)

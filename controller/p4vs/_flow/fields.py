"""The field table.

A *field* is a name that rules use for some bits of a slot: `arp_spa` and `ip_src` are two fields
in one slot, told apart by their prerequisites.
"""

from dataclasses import KW_ONLY, dataclass

from p4vs._flow import forms
from p4vs._flow import protocols as p
from p4vs._flow.forms import Form, ones
from p4vs._flow.slots import ADDED_FIELDS, ETH_TYPE, FRAG_LATER, ICMP_BITS, NW_PROTO, SLOTS, VLAN_PRESENT


@dataclass(frozen=True, slots=True, eq=False)
class Prerequisite:
    """What a flow must be for a field to exist in it."""

    advice: str  # what a match says to meet it
    mask: int  # the bits that decide
    values: frozenset[int]

    def holds(self, flow: int) -> bool:
        return flow & self.mask in self.values


def _needs(advice: str, *eth_types: int, protocol: int | None = None, also_clear: int = 0) -> Prerequisite:
    mask = ETH_TYPE.mask | also_clear | (0 if protocol is None else NW_PROTO.mask)
    values = (eth_type << ETH_TYPE.offset | (protocol or 0) << NW_PROTO.offset for eth_type in eth_types)
    return Prerequisite(advice, mask, frozenset(values))


def _neighbour_discovery(*types: int) -> Prerequisite:
    icmp = _needs("", p.ETH_IPV6, protocol=p.ICMPV6)
    values = (value | kind << SLOTS["tp_src"].offset for value in icmp.values for kind in types)
    return Prerequisite(f"icmp6,icmp_type={' or '.join(map(str, types))}", icmp.mask | ICMP_BITS, frozenset(values))


ALWAYS = Prerequisite("", 0, frozenset({0}))
IS_TAGGED = Prerequisite("vlan_tci=0x1000/0x1000", VLAN_PRESENT, frozenset({VLAN_PRESENT}))
IS_IPV4 = _needs("ip", p.ETH_IPV4)
IS_IPV6 = _needs("ipv6", p.ETH_IPV6)
IS_IP = _needs("ip or ipv6", p.ETH_IPV4, p.ETH_IPV6)
IS_ARP = _needs("arp", p.ETH_ARP, p.ETH_RARP)
IS_TCP = _needs("tcp or tcp6", p.ETH_IPV4, p.ETH_IPV6, protocol=p.TCP, also_clear=FRAG_LATER)
IS_UDP = _needs("udp or udp6", p.ETH_IPV4, p.ETH_IPV6, protocol=p.UDP, also_clear=FRAG_LATER)
IS_SCTP = _needs("sctp or sctp6", p.ETH_IPV4, p.ETH_IPV6, protocol=p.SCTP, also_clear=FRAG_LATER)
IS_ICMP = _needs("icmp", p.ETH_IPV4, protocol=p.ICMP)
IS_ICMPV6 = _needs("icmp6", p.ETH_IPV6, protocol=p.ICMPV6)
IS_MPLS = _needs("mpls or mplsm", *p.MPLS_TYPES)
IS_ND = _neighbour_discovery(p.ND_SOLICIT, p.ND_ADVERT)
IS_ND_SOLICIT = _neighbour_discovery(p.ND_SOLICIT)
IS_ND_ADVERT = _neighbour_discovery(p.ND_ADVERT)
_CT_STATE = SLOTS["ct_state"].offset
_CT_VALID = p.CT_NEW | p.CT_EST | p.CT_RPL  # a packet with a connection has one of these
HAS_CONNECTION = Prerequisite(
    "a valid connection, as ct_state=+trk+est or ct_state=+trk-inv does",
    _CT_VALID << _CT_STATE,
    frozenset(state << _CT_STATE for state in range(1, _CT_VALID + 1) if not state & ~_CT_VALID),
)
HAS_PORTS = Prerequisite("tcp, udp or sctp", IS_TCP.mask, IS_TCP.values | IS_UDP.values | IS_SCTP.values)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Field:
    name: str
    aliases: tuple[str, ...]
    wire_names: tuple[str, ...]  # NXM and OXM
    offset: int  # of the field's bit 0 in a flow
    width: int  # as a subfield counts it
    form: Form
    prerequisite: Prerequisite
    _: KW_ONLY
    maskable: bool
    writable: bool
    stored: int  # the bits of a value that the flow keeps
    implied_mask: int  # flow bits that any match on the field, or write to it, sets as well
    implied_value: int
    text_width: int  # values are written and sent in whole bytes, even where fewer bits count
    option: int | None  # the N of tun_metadataN

    def __repr__(self) -> str:
        return self.name

    def get(self, flow: int) -> int:
        return flow >> self.offset & self.stored

    def place(self, value: int, mask: int) -> tuple[int, int]:
        """Some bits of the field, as a value and a mask in flow position."""
        mask &= self.stored
        return (value & mask) << self.offset | self.implied_value, mask << self.offset | self.implied_mask


def _field(
    names: str,
    slot: str,
    form: Form,
    prerequisite: Prerequisite = ALWAYS,
    access: str = "mw",  # m: maskable, w: writable
    *,
    shift: int = 0,
    width: int = 0,
    stored: int = 0,
    implies: tuple[int, int] = (0, 0),  # value and mask, within the slot
    text_width: int = 0,
    option: int | None = None,
) -> Field:
    name, *others = names.split()
    home = SLOTS[slot]
    width = width or home.width
    present = 0 if option is None else 1 << SLOTS["tun_options"].offset + option
    return Field(
        name,
        tuple(other for other in others if other.islower()),
        tuple(other for other in others if other.isupper()),
        home.offset + shift,
        width,
        form,
        prerequisite,
        maskable="m" in access,
        writable="w" in access,
        stored=stored or ones(width),
        implied_value=implies[0] << home.offset | present,
        implied_mask=implies[1] << home.offset | present,
        text_width=text_width or -(-width // 8) * 8,
        option=option,
    )


_TAG = (p.TCI_PRESENT, p.TCI_PRESENT)
_ONE_BYTE = (0, 0xFF00)
_DEC, _HEX = forms.DECIMAL, forms.HEX
_IS = {p.ETH_IPV4: IS_IPV4, p.ETH_IPV6: IS_IPV6, p.ETH_ARP: _needs("arp", p.ETH_ARP)}

FIELDS = (
    _field("dp_hash NXM_NX_DP_HASH NXOXM_ET_DP_HASH", "dp_hash", _HEX, access="m"),
    _field("recirc_id NXM_NX_RECIRC_ID", "recirc_id", _DEC, access=""),
    _field("packet_type OXM_OF_PACKET_TYPE", "packet_type", forms.PACKET_TYPE, access=""),
    _field("conj_id NXM_NX_CONJ_ID", "conj_id", _DEC, access=""),
    _field("tun_id tunnel_id NXM_NX_TUN_ID OXM_OF_TUNNEL_ID", "tun_id", _HEX),
    _field("tun_src NXM_NX_TUN_IPV4_SRC", "tun_src", forms.IPV4),
    _field("tun_dst NXM_NX_TUN_IPV4_DST", "tun_dst", forms.IPV4),
    _field("tun_ipv6_src NXM_NX_TUN_IPV6_SRC", "tun_ipv6_src", forms.IPV6),
    _field("tun_ipv6_dst NXM_NX_TUN_IPV6_DST", "tun_ipv6_dst", forms.IPV6),
    _field("tun_flags NXM_NX_TUN_FLAGS", "tun_flags", forms.TUNNEL_FLAGS, width=1, text_width=16),
    _field("tun_ttl", "tun_ttl", _DEC, access=""),
    _field("tun_tos", "tun_tos", _DEC, access=""),
    _field("tun_gbp_id NXM_NX_TUN_GBP_ID", "tun_gbp_id", _DEC),
    _field("tun_gbp_flags NXM_NX_TUN_GBP_FLAGS", "tun_gbp_flags", _HEX),
    *(_field(f"tun_metadata{n} NXM_NX_TUN_METADATA{n}", f"tun_metadata{n}", _HEX, option=n) for n in range(64)),
    _field("in_port NXM_OF_IN_PORT", "in_port", forms.PORT, access="w"),
    _field("in_port_oxm OXM_OF_IN_PORT", "in_port", forms.PORT, access="w", width=32, stored=0xFFFF),
    _field(
        "actset_output ONFOXM_ET_ACTSET_OUTPUT OXM_OF_ACTSET_OUTPUT",
        "actset_output",
        forms.PORT,
        access="",
        width=32,
        stored=0xFFFF,
    ),
    _field("skb_priority", "skb_priority", _HEX, access=""),
    _field("pkt_mark NXM_NX_PKT_MARK", "pkt_mark", _HEX),
    _field("ct_state NXM_NX_CT_STATE", "ct_state", forms.CT_STATE, access="m", width=32, stored=0xFF),
    _field("ct_zone NXM_NX_CT_ZONE", "ct_zone", _DEC, access=""),
    _field("ct_mark NXM_NX_CT_MARK", "ct_mark", _HEX),
    _field("ct_label NXM_NX_CT_LABEL", "ct_label", _HEX),
    _field("ct_nw_proto NXM_NX_CT_NW_PROTO", "ct_nw_proto", _DEC, HAS_CONNECTION, ""),
    _field("ct_nw_src NXM_NX_CT_NW_SRC", "ct_nw_src", forms.IPV4, HAS_CONNECTION, "m"),
    _field("ct_nw_dst NXM_NX_CT_NW_DST", "ct_nw_dst", forms.IPV4, HAS_CONNECTION, "m"),
    _field("ct_ipv6_src NXM_NX_CT_IPV6_SRC", "ct_ipv6_src", forms.IPV6, HAS_CONNECTION, "m"),
    _field("ct_ipv6_dst NXM_NX_CT_IPV6_DST", "ct_ipv6_dst", forms.IPV6, HAS_CONNECTION, "m"),
    _field("ct_tp_src NXM_NX_CT_TP_SRC", "ct_tp_src", _DEC, HAS_CONNECTION, "m"),
    _field("ct_tp_dst NXM_NX_CT_TP_DST", "ct_tp_dst", _DEC, HAS_CONNECTION, "m"),
    _field("metadata OXM_OF_METADATA", "metadata", _HEX),
    *(_field(f"reg{n} NXM_NX_REG{n}", f"reg{n}", _HEX) for n in range(16)),
    *(_field(f"xreg{n} OXM_OF_PKT_REG{n}", f"reg{2 * n + 1}", _HEX, width=64) for n in range(8)),
    *(_field(f"xxreg{n} NXM_NX_XXREG{n}", f"reg{4 * n + 3}", _HEX, width=128) for n in range(4)),
    _field("eth_src dl_src NXM_OF_ETH_SRC OXM_OF_ETH_SRC", "eth_src", forms.MAC),
    _field("eth_dst dl_dst NXM_OF_ETH_DST OXM_OF_ETH_DST", "eth_dst", forms.MAC),
    _field("eth_type dl_type NXM_OF_ETH_TYPE OXM_OF_ETH_TYPE", "eth_type", forms.HEX4, access=""),
    _field("vlan_tci NXM_OF_VLAN_TCI", "vlan_tci", forms.HEX4),
    _field("dl_vlan", "vlan_tci", _DEC, access="", width=12, implies=_TAG),
    _field("vlan_vid OXM_OF_VLAN_VID", "vlan_tci", _DEC, width=12, stored=0x1FFF),
    _field("dl_vlan_pcp", "vlan_tci", _DEC, access="", shift=13, width=3, implies=_TAG),
    _field("vlan_pcp OXM_OF_VLAN_PCP", "vlan_tci", _DEC, IS_TAGGED, "w", shift=13, width=3, implies=_TAG),
    _field("mpls_label OXM_OF_MPLS_LABEL", "mpls_lse0", _DEC, IS_MPLS, "w", shift=12, width=20, text_width=32),
    _field("mpls_tc OXM_OF_MPLS_TC", "mpls_lse0", _DEC, IS_MPLS, "w", shift=9, width=3),
    _field("mpls_bos OXM_OF_MPLS_BOS", "mpls_lse0", _DEC, IS_MPLS, "", shift=8, width=1),
    _field("mpls_ttl NXM_NX_MPLS_TTL", "mpls_lse0", _DEC, IS_MPLS, "w", width=8),
    _field("ip_src nw_src NXM_OF_IP_SRC OXM_OF_IPV4_SRC", "nw_src", forms.IPV4, IS_IPV4),
    _field("ip_dst nw_dst NXM_OF_IP_DST OXM_OF_IPV4_DST", "nw_dst", forms.IPV4, IS_IPV4),
    _field("ipv6_src NXM_NX_IPV6_SRC OXM_OF_IPV6_SRC", "ipv6_src", forms.IPV6, IS_IPV6),
    _field("ipv6_dst NXM_NX_IPV6_DST OXM_OF_IPV6_DST", "ipv6_dst", forms.IPV6, IS_IPV6),
    _field("ipv6_label NXM_NX_IPV6_LABEL OXM_OF_IPV6_FLABEL", "ipv6_label", forms.HEX5, IS_IPV6, text_width=32),
    _field("nw_proto ip_proto NXM_OF_IP_PROTO OXM_OF_IP_PROTO", "nw_proto", _DEC, IS_IP, ""),
    _field("nw_tos NXM_OF_IP_TOS", "nw_tos", _DEC, IS_IP, "w", stored=0xFC),
    _field("ip_dscp OXM_OF_IP_DSCP", "nw_tos", _DEC, IS_IP, "w", shift=2, width=6),
    _field("nw_ecn ip_ecn NXM_NX_IP_ECN OXM_OF_IP_ECN", "nw_tos", _DEC, IS_IP, "w", width=2),
    _field("nw_ttl NXM_NX_IP_TTL", "nw_ttl", _DEC, IS_IP, "w"),
    _field("ip_frag nw_frag NXM_NX_IP_FRAG", "nw_frag", forms.FRAGMENT, IS_IP, "m", width=2),
    _field("arp_op NXM_OF_ARP_OP OXM_OF_ARP_OP", "nw_proto", _DEC, IS_ARP, "w", width=16, stored=0xFF),
    _field("arp_spa NXM_OF_ARP_SPA OXM_OF_ARP_SPA", "nw_src", forms.IPV4, IS_ARP),
    _field("arp_tpa NXM_OF_ARP_TPA OXM_OF_ARP_TPA", "nw_dst", forms.IPV4, IS_ARP),
    _field("arp_sha NXM_NX_ARP_SHA OXM_OF_ARP_SHA", "arp_sha", forms.MAC, IS_ARP),
    _field("arp_tha NXM_NX_ARP_THA OXM_OF_ARP_THA", "arp_tha", forms.MAC, IS_ARP),
    _field("tcp_src tp_src NXM_OF_TCP_SRC OXM_OF_TCP_SRC", "tp_src", _DEC, IS_TCP),
    _field("tcp_dst tp_dst NXM_OF_TCP_DST OXM_OF_TCP_DST", "tp_dst", _DEC, IS_TCP),
    _field(
        "tcp_flags NXM_NX_TCP_FLAGS OXM_OF_TCP_FLAGS ONFOXM_ET_TCP_FLAGS", "tcp_flags", forms.TCP_FLAGS, IS_TCP, "m"
    ),
    _field("udp_src NXM_OF_UDP_SRC OXM_OF_UDP_SRC", "tp_src", _DEC, IS_UDP),
    _field("udp_dst NXM_OF_UDP_DST OXM_OF_UDP_DST", "tp_dst", _DEC, IS_UDP),
    _field("sctp_src OXM_OF_SCTP_SRC", "tp_src", _DEC, IS_SCTP),
    _field("sctp_dst OXM_OF_SCTP_DST", "tp_dst", _DEC, IS_SCTP),
    _field("icmp_type NXM_OF_ICMP_TYPE OXM_OF_ICMPV4_TYPE", "tp_src", _DEC, IS_ICMP, "w", width=8, implies=_ONE_BYTE),
    _field("icmp_code NXM_OF_ICMP_CODE OXM_OF_ICMPV4_CODE", "tp_dst", _DEC, IS_ICMP, "w", width=8, implies=_ONE_BYTE),
    _field(
        "icmpv6_type NXM_NX_ICMPV6_TYPE OXM_OF_ICMPV6_TYPE", "tp_src", _DEC, IS_ICMPV6, "w", width=8, implies=_ONE_BYTE
    ),
    _field(
        "icmpv6_code NXM_NX_ICMPV6_CODE OXM_OF_ICMPV6_CODE", "tp_dst", _DEC, IS_ICMPV6, "w", width=8, implies=_ONE_BYTE
    ),
    _field("nd_target NXM_NX_ND_TARGET OXM_OF_IPV6_ND_TARGET", "nd_target", forms.IPV6, IS_ND),
    _field("nd_sll NXM_NX_ND_SLL OXM_OF_IPV6_ND_SLL", "arp_sha", forms.MAC, IS_ND_SOLICIT),
    _field("nd_tll NXM_NX_ND_TLL OXM_OF_IPV6_ND_TLL", "arp_tha", forms.MAC, IS_ND_ADVERT),
    _field("nd_reserved ERICOXM_OF_ICMPV6_ND_RESERVED", "nd_reserved", _DEC, IS_ND, "w"),
    _field("nd_options_type ERICOXM_OF_ICMPV6_ND_OPTIONS_TYPE", "nd_options_type", _DEC, IS_ND, "w"),
    *(_field(added.name, added.name, added.form, _IS[added.eth_type], "m") for added in ADDED_FIELDS),
)

FIELDS_BY_NAME = {name: field for field in FIELDS for name in (field.name, *field.aliases)}
FIELDS_BY_WIRE_NAME = {name: field for field in FIELDS for name in field.wire_names}

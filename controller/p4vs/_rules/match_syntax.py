"""Puts the terms of a match together, and says where Open vSwitch would silently change the result."""

from p4vs._errors import P4vsError
from p4vs._flow import fields as f
from p4vs._flow import slots as s
from p4vs._flow.match import PACKET_TYPE, Term, meaningful_bits
from p4vs._flow.match_text import format_match
from p4vs._flow.words import quoted
from p4vs._rules.consistency import promise_of
from p4vs._rules.report import Report

_ETHERNET_BITS = s.bits_of("eth_src", "eth_dst", "eth_type", "vlan_tci")
_ORIGINAL_PORTS = s.bits_of("ct_tp_src", "ct_tp_dst")
_ORIGINAL_IPV4, _ORIGINAL_IPV6 = s.bits_of("ct_nw_src", "ct_nw_dst"), s.bits_of("ct_ipv6_src", "ct_ipv6_dst")
_ORIGINAL_BITS = _ORIGINAL_PORTS | _ORIGINAL_IPV4 | _ORIGINAL_IPV6 | s.bits_of("ct_nw_proto")
_DECIDING_BITS = s.bits_of("eth_type", "nw_proto", "nw_frag", "packet_type", "ct_state", "ct_nw_proto")
_DECIDING_BITS |= s.VLAN_PRESENT | s.TP_BITS
_MOST_REMEMBERED = 1 << 14
_BY_ETHERNET_TYPE = 1  # a namespace of packet types


class MatchBuilder:
    """Remembers the shapes of match that needed no change, since a large file has few."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._promises: dict[tuple[int, int], int] = {}  # by the mask, and the bits of the value that decide

    def combine(self, terms: list[tuple[str, Term]]) -> tuple[int, int, int]:
        """The value, the mask and the promise of a match, from each word and its term."""
        value = mask = 0
        for word, (covers, term_value, term_mask, _, warning) in terms:
            if mask & covers:
                if (value ^ term_value) & mask & term_mask:
                    self._report.warn("weakened", f"{quoted(word)} overrides an earlier term of the match", word)
                value, mask = value & ~covers, mask & ~covers
            value |= term_value
            mask |= term_mask
            if warning:
                self._report.warn("weakened", warning, word)
        shape = mask, value & _DECIDING_BITS
        promise = self._promises.get(shape)
        if promise is not None:
            return value, mask, promise
        settled = _settle(value, mask, terms, self._report)
        promise = promise_of(*settled)
        if settled == (value, mask) and len(self._promises) < _MOST_REMEMBERED:
            self._promises[shape] = promise
        return *settled, promise


def _settle(value: int, mask: int, terms: list[tuple[str, Term]], report: Report) -> tuple[int, int]:
    if mask & PACKET_TYPE.mask:
        value, mask = _settle_packet_type(value, mask)
    kept = mask & meaningful_bits(value)
    if kept & _ORIGINAL_BITS:
        kept = _settle_original_fields(value, kept, terms)
    if kept != mask:
        _warn_of_ignored(terms, mask & ~kept, report)
        value &= kept
    if not kept & s.L4_BITS:
        return value, kept
    if f.IS_ICMP.holds(value) or f.IS_ICMPV6.holds(value):
        return _make_icmp_exact(value, kept, report)
    if value & s.FRAG_LATER:
        raise P4vsError("'nw_frag=later' cannot go with L4 fields, which a later fragment lacks; remove one")
    return value, kept


def _settle_packet_type(value: int, mask: int) -> tuple[int, int]:
    namespace, eth_type = divmod(PACKET_TYPE.get(value), 1 << 16)
    if not namespace and not eth_type:
        return value, mask & ~PACKET_TYPE.mask if mask & _ETHERNET_BITS else mask  # which imply it
    if mask & (_ETHERNET_BITS ^ s.ETH_TYPE.mask):
        raise P4vsError("only packet_type=(0,0) has an Ethernet header to match; remove one").within("packet_type")
    value, mask = value & ~s.ETH_TYPE.mask, mask & ~s.ETH_TYPE.mask
    if namespace == _BY_ETHERNET_TYPE:
        return value | eth_type << s.ETH_TYPE.offset, mask | s.ETH_TYPE.mask
    return value, mask


def _settle_original_fields(value: int, mask: int, terms: list[tuple[str, Term]]) -> int:
    if not value & s.SLOTS["ct_nw_proto"].mask:
        mask &= ~(_ORIGINAL_PORTS | s.SLOTS["ct_nw_proto"].mask)
    is_connected = f.HAS_CONNECTION.holds(promise_of(value, mask))
    for bits, is_met, advice in (
        (_ORIGINAL_BITS, is_connected, f.HAS_CONNECTION.advice),
        (_ORIGINAL_IPV4, not f.IS_IPV6.holds(value), "ip"),
        (_ORIGINAL_IPV6, not f.IS_IPV4.holds(value), "ipv6"),
    ):
        if mask & bits and not is_met:
            word = next(word for word, term in terms if term.mask & mask & bits)
            raise P4vsError(f"{quoted(word)} lacks its prerequisite; the rule must match {advice}").within(word)
    return mask


def needed_by(word: str, field: f.Field) -> str:
    """What a match must say for the field, as this word spells it, to count."""
    if field.name.startswith(("ct_tp", "ct_nw_proto")):
        return "a ct_nw_proto other than 0"
    return (f.HAS_PORTS if word.lower().startswith("tp_") else field.prerequisite).advice


def _warn_of_ignored(terms: list[tuple[str, Term]], ignored: int, report: Report) -> None:
    for word, term in terms:
        if term.field and term.mask & ignored:
            advice = f"the rule must match {needed_by(word, term.field)}"
            report.warn("weakened", f"{quoted(word)} is ignored, as in Open vSwitch; {advice}", word)


def _make_icmp_exact(value: int, mask: int, report: Report) -> tuple[int, int]:
    """tp_src and tp_dst can spell ICMP's type and code, but those are single bytes and take no mask."""
    whole = sum(slot.mask for slot in (s.SLOTS["tp_src"], s.SLOTS["tp_dst"]) if slot.mask & mask)
    exact = value & ~(s.TP_BITS ^ s.ICMP_BITS), mask | whole
    if exact != (value, mask):
        report.warn("weakened", f"ICMP's type and code are exact bytes, so the rule matches {format_match(*exact)}")
    return exact

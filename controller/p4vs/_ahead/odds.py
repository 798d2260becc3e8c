"""How much of the traffic at a fork each branch is likely to take. It decides only what is compiled first."""

from collections import Counter
from collections.abc import Sequence

from p4vs._ahead.cubes import Branch
from p4vs._flow import protocols as p
from p4vs._flow import slots as s

_STATE = s.SLOTS["ct_state"]
STATE_BITS = (p.CT_NEW | p.CT_EST | p.CT_REL | p.CT_INV) << _STATE.offset
_STATES = {p.CT_NEW: 1.0, p.CT_EST: 1.0, p.CT_INV: 0.3, p.CT_REL: 0.05}
STATES = tuple(Branch(state << _STATE.offset, STATE_BITS) for state in _STATES)

_RARE = 0.02
_MULTICAST = 1 << 40
# A field's bits, the odds of some values there, and the odds of any other.
_TRAITS: tuple[tuple[int, dict[int, float], float], ...] = tuple(
    (bits << slot.offset, {value << slot.offset: odds for value, odds in known.items()}, otherwise)
    for slot, bits, known, otherwise in (
        (s.ETH_TYPE, 0xFFFF, {p.ETH_IPV4: 1.0, p.ETH_IPV6: 0.3, p.ETH_ARP: 0.1}, _RARE),
        (s.NW_PROTO, 0xFF, {p.TCP: 1.0, p.UDP: 0.5, p.ICMP: 0.2, p.ICMPV6: 0.1}, _RARE),
        (s.SLOTS["eth_src"], _MULTICAST, {0: 1.0}, _RARE),
        (s.SLOTS["eth_dst"], _MULTICAST, {0: 1.0}, 0.1),
        (_STATE, STATE_BITS >> _STATE.offset, _STATES, _RARE),
    )
)
_SELDOM_SET = s.bits_of("ct_mark", "ct_label", "nw_tos")
_SELDOM_EXACT = s.bits_of("nw_ttl", "tp_src")


def _odds(branch: Branch) -> float:
    if branch.is_hole:
        return _RARE
    odds = 0.1 if branch.value & _SELDOM_SET or branch.mask & _SELDOM_EXACT else 1.0
    for bits, known, otherwise in _TRAITS:
        if branch.mask & bits == bits:
            odds *= known.get(branch.value & bits, otherwise)
    return odds


def shares(branches: Sequence[Branch]) -> list[float]:
    """They add up to 1. Branches of one mask, such as a list of hosts, count together as one."""
    alike = Counter(branch.mask for branch in branches)
    odds = [_odds(branch) / alike[branch.mask] for branch in branches]
    total = sum(odds)
    return [each / total for each in odds]

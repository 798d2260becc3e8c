"""`resubmit(,,ct)` looks a packet up with its connection's first addresses and ports in place of its own."""

from p4vs._flow import protocols as p
from p4vs._flow.slots import SLOTS

_SHARED = ("nw_proto", "tp_src", "tp_dst")
_NAMES = {p.ETH_IPV4: (*_SHARED, "nw_src", "nw_dst"), p.ETH_IPV6: (*_SHARED, "ipv6_src", "ipv6_dst")}
_PAIRS = {
    eth_type: [(SLOTS[name].mask, SLOTS[f"ct_{name}"].offset - SLOTS[name].offset) for name in names]
    for eth_type, names in _NAMES.items()
}


def exchanged(bits: int, eth_type: int) -> int:
    """A flow or a mask with the two tuples in each other's place."""
    for mask, distance in _PAIRS[eth_type]:
        difference = (bits ^ bits >> distance) & mask
        bits ^= difference | difference << distance
    return bits

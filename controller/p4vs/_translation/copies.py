"""Copies of a packet's own bits, which leave them out of the mask until something needs their value."""

from typing import NamedTuple

from p4vs._flow import slots as s

# What the datapath can copy, as (source, destination). A pair's place is its bit in p4src/rewrite_copies.p4.
DATAPATH_COPIES = (
    ("eth_src", "eth_dst"),
    ("eth_dst", "eth_src"),
    ("arp_sha", "eth_dst"),
    ("arp_sha", "arp_tha"),
    ("arp_tha", "arp_sha"),
    ("eth_src", "arp_tha"),
    ("eth_src", "arp_sha"),
    ("eth_dst", "arp_sha"),
    ("nw_src", "nw_dst"),
    ("nw_dst", "nw_src"),
    ("ipv6_src", "ipv6_dst"),
    ("ipv6_dst", "ipv6_src"),
    ("nd_target", "ipv6_src"),
    ("tp_src", "tp_dst"),
    ("tp_dst", "tp_src"),
)
# Other slots steer translation without being read, so a copy into one pins its source at once.
MAY_HOLD_COPIES = s.bits_of(
    *{name for pair in DATAPATH_COPIES for name in pair}, *(f"reg{number}" for number in range(16)), "pkt_mark"
)


def _shifted(bits: int, distance: int) -> int:
    return bits << distance if distance >= 0 else bits >> -distance


class Copy(NamedTuple):
    """These bits equal those that lay `distance` places higher in the packet as it arrived."""

    bits: int
    distance: int

    def source_of(self, bits: int) -> int:
        return _shifted(self.bits & bits, self.distance)

    def made_from(self, source: int) -> int:
        return _shifted(source, -self.distance) & self.bits


Copies = tuple[Copy, ...]


def moved(copies: Copies, bits: int, places: int) -> Copies:
    """What they have of these bits, once that is moved some places up."""
    return tuple(Copy(_shifted(part, places), distance - places) for held, distance in copies if (part := held & bits))


def for_the_datapath(copies: Copies, bits: int, intact: int) -> tuple[tuple[str, str], ...]:
    """The whole slots among these bits that it can fill from the `intact` bits of a frame."""
    pairs = []
    for pair in DATAPATH_COPIES:
        source, destination = s.SLOTS[pair[0]], s.SLOTS[pair[1]]
        if bits & destination.mask == destination.mask and intact & source.mask == source.mask:
            distance = source.offset - destination.offset
            if sum(copy.bits & destination.mask for copy in copies if copy.distance == distance) == destination.mask:
                pairs.append(pair)
    return tuple(pairs)

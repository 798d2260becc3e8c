"""What a megaflow does: it sends copies of the frame, each changed in its own way, each to an end of its own.

An end is a port, a tunnel, the OpenFlow controller, another lookup, or a stage that the copy goes through
before it is copied further. So a megaflow's actions are a tree, and each level of it is one pass of the datapath.
"""

from dataclasses import dataclass
from typing import NamedTuple

from p4vs._flow.slots import NW_TTL, SLOTS
from p4vs._rules.actions import Nat as Nat
from p4vs._translation.drops import Dropped

IMPLICIT_MISS = "implicit_miss"  # a Punt's reason when no rule at all took the packet
SAMPLE = "sample"  # the reason of one that is for a flow log
NO_COOKIE = (1 << 64) - 1


class Relabel(NamedTuple):
    """A change to the MPLS label stack."""

    pops: int
    pushes: tuple[int, ...]  # whole entries, outermost first
    eth_type: int  # afterwards


class Rewrite(NamedTuple):
    """Changes to the frame as it came to this pass: fields are written, then labels change, then tags."""

    value: int = 0  # in flow layout; header fields only, and never VLAN or MPLS bits
    mask: int = 0
    pop_vlans: int = 0
    push_vlans: tuple[tuple[int, int], ...] = ()  # at most two of (TPID, TCI as on the wire), outermost first
    labels: Relabel | None = None
    hops: int = 0  # to take off the TTL
    copies: tuple[tuple[str, str], ...] = ()  # from one slot to another, all at once

    @property
    def changed(self) -> int:
        """The bits that are written, copied to or counted down. None is changed in two of these ways."""
        bits = self.mask | NW_TTL.mask if self.hops else self.mask
        for _, destination in self.copies:
            bits |= SLOTS[destination].mask
        return bits

    def applied_to(self, flow: int) -> int:
        """With its tags and labels as they were."""
        value = self.value | flow - (self.hops << NW_TTL.offset) & NW_TTL.mask if self.hops else self.value
        for source, destination in self.copies:
            value |= SLOTS[source].get(flow) << SLOTS[destination].offset
        return flow & ~self.changed | value


@dataclass(frozen=True, slots=True)
class Truncate:
    """The copy leaves by its port, cut to this length."""

    max_len: int


@dataclass(frozen=True, slots=True)
class Encapsulate:
    """The copy leaves by its tunnel port."""

    tunnel: int  # the tunnel slots of a flow, with the port's own settings applied


@dataclass(frozen=True, slots=True)
class Punt:
    """The copy goes to the OpenFlow controller."""

    reason: str
    controller_id: int
    max_len: int
    userdata: bytes
    table: int
    cookie: int
    pause: bool = False
    recirc_id: int = 0  # of the frozen state that has the packet's metadata, and this punt

    @property
    def is_report(self) -> bool:
        """It tells of the packet, and is not meant to take it anywhere."""
        return self.reason in ("invalid_ttl", SAMPLE)


@dataclass(frozen=True, slots=True)
class Recirculate:
    """The copy is parsed and looked up again, with this `recirc_id`. It keeps its port, tunnel, connection and hash."""

    recirc_id: int


class Track(NamedTuple):
    """Connection tracking, which sets the `ct_*` slots and may translate addresses."""

    zone: int
    commit: bool = False
    force: bool = False
    mark: tuple[int, int] = (0, 0)  # value and mask
    label: tuple[int, int] = (0, 0)
    nat: Nat | None = None
    helper: str = ""  # "ftp" or "tftp"
    afresh: bool = False  # `ct_clear` ran since the packet was last tracked, so what it carries does not count


@dataclass(frozen=True, slots=True)
class Police:
    """A meter, which may drop the copy."""

    meter: int


@dataclass(frozen=True, slots=True)
class Hash:
    """Sets `dp_hash`, never to zero, from the addresses, the protocol and the ports."""

    basis: int
    symmetric: bool


@dataclass(frozen=True, slots=True)
class Through:
    """The copy goes through a stage. The replicas that follow start from the frame as the stage left it."""

    stage: Track | Police | Hash
    then: tuple["Replica", ...]


End = Truncate | Encapsulate | Punt | Recirculate | Through | Dropped


class Replica(NamedTuple):
    port: int  # CONTROLLER for a Punt, and NONE for a Recirculate, a Through or a Dropped
    rewrite: Rewrite
    end: End | None = None


NO_REWRITE = Rewrite()

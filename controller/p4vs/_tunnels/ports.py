"""A tunnel port: the tunnel slots that it gives to what it sends, and what it does to what it receives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from p4vs._flow.protocols import ETH_IPV4, ETH_IPV6
from p4vs._flow.slots import ETH_TYPE, SLOTS, TUNNEL_BITS, Slot
from p4vs._tunnels import slots
from p4vs._tunnels.settings import DEFAULT_TTL, ECN_BITS, FLOW, INHERIT, Flow, Inherit, read_settings
from p4vs._tunnels.slots import Address, put

Read = Callable[[int], int]  # gives these bits of the current flow, and pins them in the megaflow
Write = Callable[[int, int], object]  # takes a value and a mask, in flow layout

_NW_TOS, _NW_TTL = SLOTS["nw_tos"], SLOTS["nw_ttl"]
_NOT_ECT, _ECT_0, _CONGESTED = 0, 2, 3


def _value(read: Read, slot: Slot, bits: int = -1) -> int:
    return slot.get(read(put(slot, bits) & slot.mask))


def _is_ip(read: Read) -> bool:
    return _value(read, ETH_TYPE) in (ETH_IPV4, ETH_IPV6)


def _read_options(read: Read) -> int:
    present = read(slots.OPTIONS.mask)
    return present | read(sum(slots.option_slot(number).mask for number in slots.options_in(present)))


@dataclass(frozen=True, slots=True)
class TunnelPort:
    kind: str
    udp_port: int  # 0 for GRE
    remote: Address | Flow
    local: Address | Flow | None = None  # None: the route's
    in_key: int | Flow = 0
    out_key: int | Flow | None = None  # None: GRE has no key field, and the others have zero there
    tos: int | Inherit = 0
    ttl: int | Inherit = DEFAULT_TTL
    checksum: bool = False
    dont_fragment: bool = True
    gbp: bool = False
    not_carried: tuple[str, ...] = ()  # the options that an underlay cannot honour

    @classmethod
    def of(cls, kind: str, options: Mapping[str, str]) -> Self:
        return cls(kind, **read_settings(kind, options))

    def send(self, read: Read, arrived: int = 0) -> int | str:
        """The tunnel slots of a copy that leaves here, or why none does. `arrived` is the flow before any action."""
        remote = slots.DESTINATION.get(read(slots.DESTINATION.mask)) if self.remote == FLOW else self.remote
        if remote is None:
            return "no rule set the tunnel's destination"
        if remote == slots.DESTINATION.get(arrived):
            return "the tunnel's destination is our own address"
        tunnel = slots.DESTINATION.put(remote) | self._ip_fields(read)
        if self.local == FLOW:
            tunnel |= read(slots.SOURCE.of_version(remote.version).mask)
        elif self.local and self.local.version == remote.version:
            tunnel |= slots.SOURCE.put(self.local)
        tunnel |= read(slots.KEY.mask) if self.out_key == FLOW else put(slots.KEY, self.out_key or 0)
        flags = slots.DONT_FRAGMENT * self.dont_fragment | slots.CHECKSUM * self.checksum
        flags |= slots.HAS_KEY * (self.out_key is not None) | _value(read, slots.FLAGS, slots.OAM)
        if self.kind == "geneve":
            tunnel |= _read_options(read)
        elif self.gbp:
            tunnel |= read(slots.GBP_ID.mask | slots.GBP_FLAGS.mask)
        return tunnel | put(slots.FLAGS, flags)

    def _ip_fields(self, read: Read) -> int:
        is_ip = _is_ip(read)
        ttl = self.ttl if self.ttl != INHERIT else _value(read, _NW_TTL) if is_ip else DEFAULT_TTL
        tos = self.tos if self.tos != INHERIT else _value(read, _NW_TOS, ~ECN_BITS) if is_ip else 0
        ecn = _value(read, _NW_TOS, ECN_BITS) if is_ip else _NOT_ECT
        return put(slots.TTL, ttl) | put(slots.TOS, tos | (_ECT_0 if ecn == _CONGESTED else ecn))

    def pin(self, read: Read) -> None:
        """For every pass of a packet from here: the datapath knows its tunnel slots only as a whole."""
        read(TUNNEL_BITS & ~slots.TTL.mask)
        _read_options(read)

    def receive(self, read: Read, write: Write) -> str | None:
        """Hands congestion in the underlay on to the inner packet, or says why that is dropped. For its first pass."""
        self.pin(read)
        if _value(read, slots.TOS, ECN_BITS) != _CONGESTED or not _is_ip(read):
            return None
        if _value(read, _NW_TOS, ECN_BITS) == _NOT_ECT:
            return "the tunnel marks congestion on a packet that cannot carry the mark"
        write(put(_NW_TOS, _CONGESTED), put(_NW_TOS, ECN_BITS))
        return None

"""Which tunnel port an outer header belongs to, and the tunnel slots that it gives the inner packet."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow.slots import IN_PORT
from p4vs._tunnels import geneve, slots, wire
from p4vs._tunnels.geneve import TlvMap
from p4vs._tunnels.ports import TunnelPort
from p4vs._tunnels.settings import FLOW
from p4vs._tunnels.slots import Address, put
from p4vs._tunnels.wire import Drop


class OuterHeader(NamedTuple):
    """All of it that rules can tell apart."""

    remote: Address
    local: Address
    tos: int
    udp_port: int  # 0 for GRE
    checksummed: bool
    flags: int
    payload: int
    key: int
    options: bytes


class Arrival(NamedTuple):
    flow: int | Drop  # in_port and the tunnel slots
    options_mask: bytes = b""  # the bits of the options that decided this


def _gre_slots(header: OuterHeader) -> int | None:
    known_flags = wire.GRE_HAS_CHECKSUM | wire.GRE_HAS_KEY | wire.GRE_HAS_SEQUENCE
    if header.flags & ~known_flags or header.payload != wire.ETHERNET_PAYLOAD:
        return None
    return put(slots.KEY, header.key) | put(slots.FLAGS, slots.HAS_KEY * bool(header.flags & wire.GRE_HAS_KEY))


def _geneve_slots(header: OuterHeader) -> int | None:
    if header.flags & wire.GENEVE_VERSION or header.payload != wire.ETHERNET_PAYLOAD:
        return None
    flags = slots.HAS_KEY | slots.OAM * bool(header.flags & wire.GENEVE_OAM)
    return put(slots.KEY, header.key >> wire.VNI_SHIFT) | put(slots.FLAGS, flags)


def _vxlan_slots(header: OuterHeader, gbp: bool) -> int | None:
    vni, reserved = divmod(header.key, 1 << wire.VNI_SHIFT)
    flags, group, policy = header.flags, header.payload, 0
    if gbp and flags & wire.VXLAN_HAS_POLICY:
        policy = put(slots.GBP_ID, group) | put(slots.GBP_FLAGS, flags & wire.VXLAN_POLICY_FLAGS)
        flags, group = flags & ~(wire.VXLAN_HAS_POLICY | wire.VXLAN_POLICY_FLAGS), 0
    if flags != wire.VXLAN_HAS_VNI or group or reserved:
        return None
    return put(slots.KEY, vni) | put(slots.FLAGS, slots.HAS_KEY) | policy


class Receiver:
    def __init__(
        self, ports: Mapping[int, TunnelPort], tlv_map: TlvMap, own_maps: Mapping[int, TlvMap] | None = None
    ) -> None:
        """Raises P4vsError for ports that an underlay cannot serve."""
        self.ports: dict[int, TunnelPort] = {}
        self._names: dict[int, str] = {}
        self.tlv_maps = {number: dict((own_maps or {}).get(number, tlv_map)) for number in ports}
        self._listeners: dict[int, int] = {}  # the first port with each UDP port, which all its others agree with
        self._numbers: dict[tuple[object, ...], int] = {}
        for number, port in ports.items():
            self.admit(number, port, str(number))

    def admit(self, number: int, port: TunnelPort, name: str) -> None:
        """If it raises P4vsError, nothing has changed."""
        if port.not_carried:
            raise P4vsError(f"port {name}: an underlay cannot honour {port.not_carried[0]}; leave that out")
        first = self._listeners.get(port.udp_port)
        if first is not None and (self.ports[first].kind, self.ports[first].gbp) != (port.kind, port.gbp):
            raise P4vsError(
                f"ports {self._names[first]} and {name} have different headers on UDP port {port.udp_port}; "
                "give one of them another dst_port"
            )
        first = self._numbers.setdefault((port.udp_port, port.in_key, port.remote, port.local), number)
        if first != number:
            raise P4vsError(
                f"ports {self._names[first]} and {name} would receive the same packets; "
                "give one of them another remote_ip, local_ip, key or dst_port"
            )
        self._listeners.setdefault(port.udp_port, number)
        self.ports[number], self._names[number] = port, name

    def _port_number(self, header: OuterHeader, key: int) -> int | None:
        """A fixed key comes before a fixed remote address, and that before a fixed local one."""
        matches = product([header.udp_port], (key, FLOW), (header.remote, FLOW), (header.local, None, FLOW))
        return next((self._numbers[match] for match in matches if match in self._numbers), None)

    def receive(self, header: OuterHeader) -> Arrival:
        if header.udp_port not in self._listeners:
            return Arrival(Drop.NO_PORT)
        like = self.ports[self._listeners[header.udp_port]]
        if like.kind == "vxlan":
            flow = _vxlan_slots(header, like.gbp)
        else:
            flow = _geneve_slots(header) if like.kind == "geneve" else _gre_slots(header)
        if flow is None:
            return Arrival(Drop.BAD_HEADER)
        if (number := self._port_number(header, slots.KEY.get(flow))) is None:
            return Arrival(Drop.NO_PORT)
        options, mask = geneve.unpack(header.options, self.tlv_maps[number])
        if isinstance(options, Drop):
            return Arrival(options, mask)
        flow |= slots.SOURCE.put(header.remote) | slots.DESTINATION.put(header.local) | put(slots.TOS, header.tos)
        return Arrival(
            flow | put(IN_PORT, number) | put(slots.FLAGS, slots.CHECKSUM * header.checksummed) | options, mask
        )

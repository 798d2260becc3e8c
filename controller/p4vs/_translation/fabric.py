"""Several bridges over one datapath.

Each port has a *label*, its number in the whole switch. The datapath and the cache know only labels, and a bridge's
rules only its own numbers. A traversal changes from one to the other when a packet comes in and when it leaves.
"""

import zlib
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from p4vs._classifier.refinements import Refinements
from p4vs._flow.slots import BRIDGE, IN_PORT
from p4vs._learning.memories import Memories
from p4vs._rules.meters import Meter
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import Port
from p4vs._translation.bridge import Bridge
from p4vs._translation.frozen import Frozen
from p4vs._translation.translator import Translator

_LAST_METER_KEY = 0xFFFF_FFFE


class Member(Bridge):
    def __init__(self, fabric: "Fabric", number: int, name: str) -> None:
        pipeline = Pipeline([], {}, declared_ports=True, vlan_limit=fabric.pipeline.vlan_limit)
        super().__init__(pipeline, fabric.refinements, number)
        self.name, self._fabric = name, fabric

    def meter_key(self, meter: Hashable) -> int:
        return self._fabric.key_of_meter(self.number, meter)

    def meters_elsewhere(self) -> int:
        return sum(len(each.all_meters()) for each in self._fabric.members.values()) - len(self.pipeline.meters)

    def all_meters(self) -> dict[Hashable, Meter]:
        """Those of OpenFlow, and those that police its ports."""
        policers = {(port.number, at): meter for port in self.ports.values() for at, meter in enumerate(port.policers)}
        return dict([*self.pipeline.meters.items(), *policers.items()])


class Fabric(Translator):
    """As a bridge it has no rules, and all the members' ports and meters, under the datapath's names for them."""

    is_fabric = True

    def __init__(self, refinements: Refinements, vlan_limit: int = 1) -> None:
        super().__init__(Pipeline([], {}, declared_ports=True, vlan_limit=vlan_limit), refinements)
        self.members: dict[int, Member] = {}
        self.memory = self._memories = Memories(refinements)
        self._places: dict[int, tuple[Member, int]] = {}  # by label
        self._meter_keys: dict[tuple[int, Hashable], int] = {}
        self._nowhere = Member(self, 0, "")  # for what is left of a port or a bridge that has gone

    def add_member(self, number: int, name: str) -> Member:
        """No earlier member may have had its number, which is not 0."""
        member = self.members[number] = Member(self, number, name)
        self._memories.join(member.memory)
        return member

    def remove_member(self, member: Member) -> None:
        del self.members[member.number]
        self._memories.leave(member.memory)

    def set_vlan_limit(self, limit: int) -> None:
        for bridge in (self, self._nowhere, *self.members.values()):
            bridge.pipeline.vlan_limit = limit

    def bridge_of(self, flow: int) -> Bridge:
        return self.members.get(BRIDGE.get(flow), self._nowhere)

    def place_of(self, label: int) -> tuple[Bridge, int]:
        return self._places.get(label) or (self._nowhere, label)

    def localized(self, flow: int, frozen: Frozen | None) -> tuple[Bridge, int]:
        if frozen or flow & BRIDGE.mask:  # in a trace, the user names the bridge
            return self.bridge_of(frozen.constants if frozen else flow), flow
        bridge, port = self.place_of(IN_PORT.get(flow))
        return bridge, flow & ~IN_PORT.mask | port << IN_PORT.offset | bridge.in_flow

    def key_of_meter(self, bridge: int, meter: Hashable) -> int:
        """It follows from the meter's name, so that the next controller finds the same one."""
        if (bridge, meter) not in self._meter_keys:
            key, taken = zlib.crc32(f"{bridge} {meter}".encode()) % _LAST_METER_KEY + 1, set(self._meter_keys.values())
            while key in taken:
                key = key % _LAST_METER_KEY + 1
            self._meter_keys[bridge, meter] = key
        return self._meter_keys[bridge, meter]

    def _ports(self) -> Iterator[tuple[Member, Port]]:
        return ((member, port) for member in self.members.values() for port in member.ports.values())

    def _meters(self) -> Mapping[int, Meter]:
        named = {(number, name): m for number, each in self.members.items() for name, m in each.all_meters().items()}
        self._meter_keys = {name: key for name, key in self._meter_keys.items() if name in named}
        return {(key := self.key_of_meter(*name)): replace(meter, meter_id=key) for name, meter in named.items()}

    def gather(self) -> None:
        self._places = {port.label: (member, port.number) for member, port in self._ports()}
        self._places |= {port.host.label: (member, port.number) for member, port in self._ports() if port.host}
        self.set_ports({port.label: replace(port, number=port.label) for _, port in self._ports()})
        self.pipeline.meters = dict(self._meters())
        maps = {number: dict(member.pipeline.tlv_map) for number, member in self.members.items()}
        self.pipeline.tlv_maps = {port.label: maps[member.number] for member, port in self._ports() if port.tunnel}
        self.pipeline.tlv_map = {index: option for each in maps.values() for index, option in each.items()}

"""A bridge's ports as OpenFlow shows them."""

from collections.abc import Mapping
from hashlib import blake2b

from p4vs._rules.ports import Port
from p4vs._switch.port_view import PortView
from p4vs._translation.bridge import Bridge
from p4vs._translation.settings import PortConfig
from p4vs._wire.ports import PortCounts, PortState


def local_mac(seed: bytes) -> bytes:
    """One that is locally administered, and names one host."""
    return bytes((seed[0] & 0xFC | 2, *seed[1:6]))


class MemberPorts:
    def __init__(self, member: Bridge, view: PortView) -> None:
        self._member, self._view = member, view
        self.switched_off: set[str] = set()  # the interfaces that are down in Linux

    def mac_of(self, port: Port) -> int:
        device = self._view.bound.get(port.label)
        return (device and device.mac) or int.from_bytes(local_mac(blake2b(port.name.encode()).digest()))

    def has_link(self, port: Port) -> bool:
        device = self._view.bound.get(port.label)
        return device.link_up if device else bool(port.tunnel or port.peer is not None)

    def links_down(self) -> frozenset[int]:
        return frozenset(number for number, port in self._member.ports.items() if not self.has_link(port))

    def config_of(self, port: Port) -> int:
        return self._member.settings.ports.get(port.number, 0) | PortConfig.DOWN * (port.name in self.switched_off)

    def states(self) -> Mapping[int, PortState]:
        member = self._member
        return {
            n: PortState(
                n, port.name, self.mac_of(port), int(self.config_of(port)), self.has_link(port), member.is_live(n)
            )
            for n, port in member.ports.items()
        }

    def counts(self) -> Mapping[int, PortCounts]:
        by_label = self._view.counts()
        return {number: by_label.get(port.label, PortCounts()) for number, port in self._member.ports.items()}

    def queues(self) -> Mapping[tuple[int, int], PortCounts]:
        by_label = self._view.counts()
        return {
            (number, queue_id): by_label[queue.label]
            for number, port in self._member.ports.items()
            for queue_id, queue in sorted(port.queues.items())
            if queue.label in by_label
        }

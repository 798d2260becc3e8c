"""The ports as OpenFlow shows them: the pipeline's names and settings, with the target's links and counts."""

from collections.abc import Mapping

from p4vs._flow.port_numbers import UNDERLAY
from p4vs._learning import lessons
from p4vs._learning.life import Tally
from p4vs._switch.controller import Controller
from p4vs._wire.ports import PortCounts, PortState


class PortView:
    def __init__(self, controller: Controller, devices: Mapping[int, str]) -> None:
        self._controller = controller
        self._names = {number: device.removeprefix("dpdk:").partition(",")[0] for number, device in devices.items()}
        self.refresh()

    def refresh(self) -> None:
        self.bound = {
            port.label: port for port in self._controller.runtime_statistics().ports if port.label != UNDERLAY
        }

    def links_down(self) -> frozenset[int]:
        return frozenset(number for number, port in self.bound.items() if not port.link_up)

    def states(self) -> dict[int, PortState]:
        translator = self._controller.cache.translator
        declared = translator.ports if translator.pipeline.declared_ports else {}
        states = {}
        for number in sorted(self.bound.keys() | declared.keys()):
            port, bound = declared.get(number), self.bound.get(number)
            name = port.name if port else self._names.get(number) or self._hidden_name(number)
            has_link = bound.link_up if bound else bool(port and (port.tunnel or port.peer))
            is_up, config = has_link and not (port and port.link_down), int(translator.settings.ports.get(number, 0))
            states[number] = PortState(number, name, bound.mac if bound else 0, config, is_up)
        return states

    def _hidden_name(self, number: int) -> str:
        """A fabric has devices that are no bridge's port, such as queues."""
        return self.bound[number].device if self._controller.cache.translator.is_fabric else str(number)

    def counts(self) -> dict[int, PortCounts]:
        tallies, counts = self._controller.cache.translator.memory.tallies, {}
        for number in self.states():
            came, left = (tallies.get(subject(number)) or Tally() for subject in (lessons.received, lessons.sent))
            counts[number] = PortCounts(came.packets, left.packets, came.bytes, left.bytes)
        for port in self._controller.runtime_statistics().ports:
            if port.label in counts:
                counts[port.label] = PortCounts(*(getattr(port, name) for name in PortCounts._fields[:-1]))
        return counts

    def queues(self) -> dict[tuple[int, int], PortCounts]:
        return {}

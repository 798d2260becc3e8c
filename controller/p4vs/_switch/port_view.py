"""The ports as OpenFlow shows them: the pipeline's names and settings, with the target's links and counts."""

from collections.abc import Mapping

from p4vs._flow.port_numbers import UNDERLAY
from p4vs._learning import lessons
from p4vs._learning.life import Tally
from p4vs._p4runtime.runtime_statistics import PortStatistics
from p4vs._switch.controller import Controller
from p4vs._wire.ports import PortCounts, PortState


class PortView:
    def __init__(self, controller: Controller, devices: Mapping[int, str]) -> None:
        self._controller = controller
        self._names = {number: device.removeprefix("dpdk:").partition(",")[0] for number, device in devices.items()}
        self._bound = {port.label: port for port in controller.runtime_statistics().ports if port.label != UNDERLAY}

    def note(self, port: PortStatistics) -> None:
        if port.label in self._bound:
            self._bound[port.label] = port

    def links_down(self) -> frozenset[int]:
        return frozenset(number for number, port in self._bound.items() if not port.link_up)

    def states(self) -> dict[int, PortState]:
        translator = self._controller.cache.translator
        declared = translator.ports if translator.pipeline.declared_ports else {}
        states = {}
        for number in sorted(self._bound.keys() | declared.keys()):
            name = declared[number].name if number in declared else self._names.get(number, str(number))
            bound, config = self._bound.get(number), int(translator.settings.ports.get(number, 0))
            is_up = (bound.link_up if bound else number in translator.tunnels) and not translator.ports[
                number
            ].link_down
            states[number] = PortState(number, name, bound.mac if bound else 0, config, is_up)
        return states

    def counts(self) -> dict[int, PortCounts]:
        tallies, counts = self._controller.cache.translator.memory.tallies, {}
        for number in self.states():
            came, left = (tallies.get(subject(number)) or Tally() for subject in (lessons.received, lessons.sent))
            counts[number] = PortCounts(came.packets, left.packets, came.bytes, left.bytes)
        for port in self._controller.runtime_statistics().ports:
            if port.label in counts:
                counts[port.label] = PortCounts(*(getattr(port, name) for name in PortCounts._fields[:-1]))
        return counts

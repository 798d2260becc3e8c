"""All that a translation reads of a bridge. One that is not in a fabric is the whole switch."""

from collections.abc import Hashable
from dataclasses import replace

from p4vs._classifier.refinements import Refinements
from p4vs._flow import slots as s
from p4vs._learning.memory import Memory
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import Port
from p4vs._translation.frozen import Frozen, RecirculationIds
from p4vs._translation.links import NO_LINKS
from p4vs._translation.replicas import NO_REWRITE, Replica
from p4vs._translation.settings import PortConfig, Settings


class Bridge:
    is_fabric = False
    name = ""

    def __init__(self, pipeline: Pipeline, refinements: Refinements, number: int = 0) -> None:
        self.pipeline = pipeline
        self.refinements = refinements
        self.number, self.in_flow = number, number << s.BRIDGE.offset
        self.memory = Memory(pipeline.rules, refinements, number)
        self.recirculation = RecirculationIds()
        self.collector_sets = frozenset[int]()  # a `sample` for any other does nothing
        self.links = NO_LINKS
        self.settings = Settings(
            {each.number: PortConfig.NO_FLOOD for each in pipeline.ports.values() if each.no_flood}
        )
        self._note_ports()

    def set_ports(self, ports: dict[int, Port]) -> None:
        self.pipeline = replace(self.pipeline, ports=ports)
        self._note_ports()

    def _note_ports(self) -> None:
        self.ports = dict(sorted(self.pipeline.ports.items()))
        self.tunnels = {number: port.tunnel for number, port in self.ports.items() if port.tunnel}
        self.policer_counts = {number: len(port.policers) for number, port in self.ports.items() if port.policers}
        self.configure(self.settings)

    def configure(self, settings: Settings) -> None:
        """Also for a change to the pipeline's option map, or to `links`."""
        self.settings = settings
        self.tunnel_bits = s.TUNNEL_BITS | s.bits_of(*(f"tun_metadata{n}" for n in self.pipeline.tlv_map))
        self.not_receiving = settings.ports_with(PortConfig.DOWN | PortConfig.NO_RECEIVE)
        self.not_sending = settings.ports_with(PortConfig.DOWN | PortConfig.NO_FORWARD)
        self.not_flooded = settings.ports_with(PortConfig.NO_FLOOD)
        self._down = settings.ports_with(PortConfig.DOWN) | settings.links_down | self.links.dead
        self.not_flooded_normally = self.not_flooded | self.links.not_switched
        special = self.not_sending | self.links.mirrored_outputs
        # For each port that needs no thought, the replica that changes nothing.
        self.plain = {
            number: Replica(port.label or number, NO_REWRITE)
            for number, port in self.ports.items()
            if not (port.tunnel or port.protected or port.is_wired or number in special)
        }

    def is_live(self, port: int) -> bool:
        return port in self.ports and not self.ports[port].link_down and port not in self._down

    def label(self, port: int) -> int:
        return self.ports[port].label or port

    # A fabric and its members give other answers to these.

    def bridge_of(self, flow: int) -> "Bridge":
        """For a flow as rules see it, or its constants."""
        return self

    def place_of(self, label: int) -> tuple["Bridge", int]:
        """A port's bridge, and its number there."""
        return self, label

    def localized(self, flow: int, frozen: Frozen | None) -> tuple["Bridge", int]:
        """The bridge in which a pass starts, and the flow as that sees it."""
        return self, flow

    def meter_key(self, meter: Hashable) -> int:
        """The datapath's name for a meter."""
        assert isinstance(meter, int)
        return meter

    def meters_elsewhere(self) -> int:
        """How many of the datapath's meters are not among those of the pipeline."""
        return 0

    def gather(self) -> None:
        """For when the ports, meters or option map of any bridge have changed."""

"""All that a translation reads of a switch."""

from p4vs._classifier.refinements import Refinements
from p4vs._flow import slots as s
from p4vs._learning.memory import Memory
from p4vs._rules.pipeline import Pipeline
from p4vs._translation.frozen import RecirculationIds
from p4vs._translation.replicas import NO_REWRITE, Replica
from p4vs._translation.settings import PortConfig, Settings


class Bridge:
    def __init__(self, pipeline: Pipeline, refinements: Refinements) -> None:
        self.pipeline = pipeline
        self.refinements = refinements
        self.memory = Memory(pipeline.rules, refinements)
        self.recirculation = RecirculationIds()
        self.collector_sets = frozenset[int]()  # a `sample` for any other does nothing
        self.ports = dict(sorted(pipeline.ports.items()))
        self.tunnels = {number: port.tunnel for number, port in self.ports.items() if port.tunnel}
        self.configure(Settings({number: PortConfig.NO_FLOOD for number, port in self.ports.items() if port.no_flood}))

    def configure(self, settings: Settings) -> None:
        """Also for a change to the pipeline's option map."""
        self.settings = settings
        self.tunnel_bits = s.TUNNEL_BITS | s.bits_of(*(f"tun_metadata{n}" for n in self.pipeline.tlv_map))
        self.not_receiving = settings.ports_with(PortConfig.DOWN | PortConfig.NO_RECEIVE)
        self.not_sending = settings.ports_with(PortConfig.DOWN | PortConfig.NO_FORWARD)
        self.not_flooded = settings.ports_with(PortConfig.NO_FLOOD)
        self._down = settings.ports_with(PortConfig.DOWN) | settings.links_down
        # For each port that needs no thought, the replica that changes nothing.
        self.plain = {
            number: Replica(number, NO_REWRITE)
            for number, port in self.ports.items()
            if not (port.tunnel or port.protected or number in self.not_sending)
        }

    def is_live(self, port: int) -> bool:
        return port in self.ports and not self.ports[port].link_down and port not in self._down

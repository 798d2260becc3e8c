"""All that a translation reads of a switch."""

from p4vs._classifier.refinements import Refinements
from p4vs._flow import slots as s
from p4vs._learning.memory import Memory
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import ORDINARY
from p4vs._translation.frozen import RecirculationIds
from p4vs._translation.replicas import NO_REWRITE, Replica


class Bridge:
    def __init__(self, pipeline: Pipeline, refinements: Refinements) -> None:
        self.pipeline = pipeline
        self.memory = Memory(pipeline.rules, refinements)
        self.recirculation = RecirculationIds()
        self.ports = dict(sorted(pipeline.ports.items()))
        self.tunnels = pipeline.tunnels
        # For each port that needs no thought, the replica that changes nothing.
        self.plain = {
            number: Replica(number, NO_REWRITE)
            for number, port in self.ports.items()
            if port.kind == ORDINARY and not port.protected
        }
        self.tunnel_bits = s.TUNNEL_BITS | s.bits_of(*(f"tun_metadata{n}" for n in pipeline.tlv_map))

    def is_live(self, port: int) -> bool:
        return port in self.ports and not self.ports[port].link_down

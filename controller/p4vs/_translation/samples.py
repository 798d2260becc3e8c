"""A `sample` action as the end of a replica: a Punt whose user data holds the action's arguments."""

import struct
from typing import NamedTuple, Self

from p4vs._flow.port_numbers import NONE
from p4vs._rules.actions import Sample
from p4vs._translation.replicas import NO_COOKIE, SAMPLE, Punt

ALWAYS = 0xFFFF

_LAYOUT = struct.Struct("!HIIIH?")


class SamplePoint(NamedTuple):
    probability: int  # out of ALWAYS
    collector_set: int
    domain: int
    point: int
    out_port: int  # NONE if the action names none
    is_egress: bool

    @classmethod
    def of_action(cls, action: Sample) -> Self:
        """As in Open vSwitch, a sampling port with no direction means egress."""
        is_egress = action.direction == "egress" if action.direction else action.sampling_port is not None
        out_port = action.sampling_port if is_egress and action.sampling_port is not None else NONE
        ids = action.collector_set_id, action.obs_domain_id, action.obs_point_id
        return cls(action.probability, *ids, out_port, is_egress)

    @classmethod
    def of_punt(cls, punt: Punt) -> Self:
        return cls(*_LAYOUT.unpack(punt.userdata))

    def punt(self) -> Punt:
        return Punt(SAMPLE, 0, 0, _LAYOUT.pack(*self), 0, NO_COOKIE)

"""Actions that send a packet somewhere, or choose where."""

from p4vs._flow import port_numbers
from p4vs._flow.field_names import Subfield
from p4vs._flow.port_numbers import format_port
from p4vs._rules.actions.base import Action, Bare, call, record

WHOLE_PACKET = 0xFFFF  # as a max_len


@record
class Output(Action):
    port: int  # never CONTROLLER
    max_len: int = 0  # has no effect, but controllers expect to read back what they sent

    def __str__(self) -> str:
        return f"output:{self.port}" if self.port < port_numbers.UNSET else format_port(self.port)


@record
class OutputToField(Action):
    source: Subfield

    def __str__(self) -> str:
        return f"output:{self.source}"


@record
class OutputTruncated(Action):
    port: int
    max_len: int

    def __str__(self) -> str:
        return f"output(port={format_port(self.port)},max_len={self.max_len})"


@record
class Controller(Action):
    max_len: int = WHOLE_PACKET
    reason: str = "action"
    controller_id: int = 0
    userdata: bytes = b""
    pause: bool = False
    meter_id: int = 0  # 0: none

    @property
    def is_output(self) -> bool:
        """Whether it is OpenFlow's own output to CONTROLLER, the only kind that an action set takes."""
        return self == Controller(self.max_len)

    def __str__(self) -> str:
        if self.is_output:
            return f"CONTROLLER:{self.max_len}"
        return call(
            "controller",
            self.reason != "action" and f"reason={self.reason}",
            self.max_len != WHOLE_PACKET and f"max_len={self.max_len}",
            self.controller_id and f"id={self.controller_id}",
            self.userdata and f"userdata={self.userdata.hex('.')}",
            self.pause and "pause",
            self.meter_id and f"meter_id={self.meter_id}",
        )


@record
class Enqueue(Action):
    port: int
    queue: int

    def __str__(self) -> str:
        return f"enqueue:{format_port(self.port)}:{self.queue}"


@record
class SetQueue(Action):
    queue: int

    def __str__(self) -> str:
        return f"set_queue:{self.queue}"


class PopQueue(Bare):
    word = "pop_queue"


@record
class Group(Action):
    group_id: int

    def __str__(self) -> str:
        return f"group:{self.group_id}"


@record
class Bundle(Action):
    fields: str  # what is hashed, such as "symmetric_l4"
    basis: int
    algorithm: str  # "active_backup" or "hrw"
    members: tuple[int, ...]
    destination: Subfield | None = None  # bundle_load stores the port instead of sending to it

    def __str__(self) -> str:
        name = "bundle_load" if self.destination else "bundle"
        members = "members:" + ",".join(map(format_port, self.members))
        return call(name, self.fields, str(self.basis), self.algorithm, "ofport", self.destination, members)


@record
class Multipath(Action):
    fields: str
    basis: int
    algorithm: str  # "modulo_n", "hash_threshold", "hrw" or "iter_hash"
    links: int  # how many, from 1
    argument: int
    destination: Subfield

    def __str__(self) -> str:
        return f"multipath({self.fields},{self.basis},{self.algorithm},{self.links},{self.argument},{self.destination})"


@record
class Sample(Action):
    probability: int  # out of 65535
    collector_set_id: int = 0
    obs_domain_id: int = 0
    obs_point_id: int = 0
    sampling_port: int | None = None
    direction: str = ""  # "ingress" or "egress"

    def __str__(self) -> str:
        return call(
            "sample",
            f"probability={self.probability},collector_set_id={self.collector_set_id}",
            f"obs_domain_id={self.obs_domain_id},obs_point_id={self.obs_point_id}",
            self.sampling_port is not None and f"sampling_port={format_port(self.sampling_port)}",
            self.direction,
        )

"""What one connection has asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from p4vs._wire import packets
from p4vs._wire.messages import Request

if TYPE_CHECKING:
    from p4vs._openflow.monitors import Monitors
    from p4vs._openflow.transactions import Transaction

Role = Literal["equal", "primary", "secondary"]
Step = Callable[["Transaction"], None]

# The kinds of message that a switch sends unasked, in the order of OpenFlow 1.4's properties.
EVENTS = ("packet_in", "port_status", "flow_removed", "role_status", "table_status", "request_forward")
DEFAULT_MISS_LENGTH = 128
_ALL_BUT_SPENT_TTL = 0b111011
_DEFAULT_MASKS = ((_ALL_BUT_SPENT_TTL, 0), (0b111, 0b111), (0b111111, 0), (0, 0), (0, 0), (0, 0))


class Peer(Protocol):
    name: str

    @property
    def is_behind(self) -> bool:
        """Whether it has left much unread."""

    def send(self, data: bytes) -> None: ...


@dataclass
class Bundle:
    flags: int
    is_closed: bool = False
    size: int = 0  # of its messages, in bytes
    steps: list[tuple[Request, Step]] = field(default_factory=list)


@dataclass(eq=False)
class Session:
    peer: Peer
    version: int
    is_controller: bool  # we connected to it. One that came to us gets no events until it sets a miss length.
    miss_length: int
    monitors: "Monitors"
    role: Role = "equal"
    controller_id: int = 0
    uses_nxm: bool = False
    table_in_command: bool = False
    packet_in_format: int = packets.STANDARD
    # For each event, the reasons that it wants as a primary or an equal, and as a secondary.
    masks: dict[str, tuple[int, int]] = field(default_factory=lambda: dict(zip(EVENTS, _DEFAULT_MASKS, strict=True)))
    bundles: dict[int, Bundle] = field(default_factory=dict)

    def wants(self, event: str, reason: int | None = None) -> bool:
        """With no reason, for any."""
        mask = self.masks[event][self.role == "secondary"]
        return (self.is_controller or self.miss_length > 0) and bool(mask if reason is None else mask >> reason & 1)

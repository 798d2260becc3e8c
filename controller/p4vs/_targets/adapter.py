"""What a target that lacks our runtime supplies in its place."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from finsy.proto import p4r

from p4vs._cache.messages import Messages
from p4vs._cache.upcalls import Upcalls
from p4vs._conntrack.runtime_table import RuntimeTable
from p4vs._conntrack.table import ConnectionTable
from p4vs._errors import LostError, P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.runtime_statistics import RuntimeStatistics, read_runtime_statistics
from p4vs_compiler.p4c import P4Program


class Adapter:
    """As it is, it serves our runtime."""

    def for_controller(self, program: P4Program) -> P4Program:
        """The program as it is loaded when our controller drives it."""
        return program

    def can_adopt(self, client: Client, program: P4Program) -> bool:
        """Whether a controller can go on from the entries of a target that has `program` loaded."""
        return True

    def connection_table(self, client: Client, messages: Messages, upcalls: Upcalls) -> ConnectionTable:
        return RuntimeTable(client)

    def find_ports(self, client: Client, program: P4Program) -> Callable[[], RuntimeStatistics]:
        """How to read the ports of a target that someone else started, and that has `program` loaded."""
        try:
            read_runtime_statistics(client)
        except LostError:
            raise
        except P4vsError:
            raise P4vsError(
                f"the target at {client.address} does not list its ports; if it is bmv2, add --target bmv2"
            ) from None
        return partial(read_runtime_statistics, client)


class Tagged(NamedTuple):
    tag: int  # a frame that leaves has the tag of the one that caused it, or 0 if a packet-out did
    port: int  # in the datapath
    frame: bytes


class Wire(Protocol):
    """The ports of a target that drops what overflows its queues, and does not say when a frame is finished."""

    queue_depth: int  # how many frames may be on their way to one port
    fence_ports: Sequence[int]  # when a marker has left each of these, so has all that entered before the markers
    marker: bytes

    def receive(self, frames: Sequence[Tagged], packet_outs: Sequence[p4r.PacketOut]) -> None:
        """Hands the target these, in order."""

    def sent(self) -> list[Tagged]:
        """Waits for a marker on each fence port, and returns the frames that left before."""

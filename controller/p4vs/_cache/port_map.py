"""OpenFlow's 16-bit port numbers and the P4 program's 9-bit ones."""

from collections.abc import Iterable, Mapping
from typing import Self

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import CONTROLLER, UNDERLAY

NO_PORT = 0  # nothing is ever bound to it, so what is sent there is dropped and counted
LAST_PORT, UNDERLAY_PORT, CPU_PORT, DROP_PORT = 508, 509, 510, 511


class PortMap:
    def __init__(self, to_datapath: Mapping[int, int]) -> None:
        self.to_datapath = dict(to_datapath)
        self._known = self.to_datapath
        self.to_openflow = {datapath: number for number, datapath in to_datapath.items()}

    def keep_all_numbers(self) -> None:
        """For ports that come and go, each under its own number. An entry can then outlive its port."""
        self._known = {number: number for number in range(NO_PORT + 1, LAST_PORT + 1)} | {UNDERLAY: UNDERLAY_PORT}
        self.to_openflow.update((datapath, number) for number, datapath in self._known.items())

    @classmethod
    def of(cls, numbers: Iterable[int]) -> Self:
        """A number that fits stays as it is. The others take the free ones, from the top down."""
        wanted = set(numbers)
        underlay = {UNDERLAY: UNDERLAY_PORT} if UNDERLAY in wanted else {}
        wanted.discard(UNDERLAY)
        if len(wanted) > LAST_PORT:
            raise P4vsError(f"there are {len(wanted)} ports, and a switch can have {LAST_PORT}; list fewer in --ports")
        free = (number for number in range(LAST_PORT, NO_PORT, -1) if number not in wanted)
        return cls({number: number if number <= LAST_PORT else next(free) for number in sorted(wanted)} | underlay)

    @property
    def numbers(self) -> list[int]:
        """The ports that rules can name."""
        return [number for number in self.to_datapath if number != UNDERLAY]

    def key_port(self, number: int) -> int:
        """The `in_port` of a packet in the program. All tunnel ports share the underlay's."""
        return self._known.get(number) or (CPU_PORT if number == CONTROLLER else UNDERLAY_PORT)

    def of_key_port(self, port: int) -> int | None:
        return self.to_openflow.get(port) or (CONTROLLER if port == CPU_PORT else None)

    def output(self, number: int) -> int:
        return self._known.get(number, NO_PORT)

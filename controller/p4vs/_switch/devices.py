"""The datapath's ports as they are now, so that a datapath that replaces it gets the same."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from p4vs._cache.port_map import PortMap
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.port_commands import add_port, remove_port
from p4vs._p4runtime.runtime_statistics import PortStatistics
from p4vs._targets.launch import Launch


class Bound(NamedTuple):
    number: int  # in the P4 program
    label: int
    device: str


def bound_by(launch: Launch) -> list[Bound]:
    return [Bound(number, label, launch.devices.get(label, "")) for label, number in launch.ports.to_datapath.items()]


def bound_in(ports: Iterable[PortStatistics]) -> tuple[Bound, ...]:
    return tuple(Bound(port.number, port.label, port.device) for port in ports)


class Devices:
    """Only the controller's thread changes them.

    While the datapath is being restarted, a change succeeds. If the new one cannot open that port, its link is down.
    """

    def __init__(self, client: Client, ports: Iterable[PortStatistics]) -> None:
        self._client = client
        # In the order in which they came. It is replaced, never changed, since other threads read it.
        self.bound = bound_in(ports)
        self.on_removal: Callable[[int], None] = lambda _: None
        self.on_change: Callable[[], None] = lambda: None

    def add(self, number: int, label: int, device: str) -> None:
        if self._client.is_down and any(number == each.number or label == each.label for each in self.bound):
            raise P4vsError(f"datapath port {number} or its label is already in use")  # or no datapath could start
        add_port(self._client, number, label, device)
        self.bound += (Bound(number, label, device),)
        self.on_change()

    def remove(self, number: int) -> None:
        remove_port(self._client, number)
        self.bound = tuple(each for each in self.bound if each.number != number)
        self.on_removal(number)
        self.on_change()

    def in_launch(self, launch: Launch) -> Launch:
        bound = self.bound
        ports = PortMap({each.label: each.number for each in bound})
        return replace(launch, ports=ports, devices={each.label: each.device for each in bound})

    def catch_up(self, client: Client, given: Collection[Bound]) -> tuple[Bound, ...]:
        """Makes them the ports of another datapath, which has those that are `given`. Returns what it has then."""
        bound = self.bound
        for each in set(given) - set(bound):
            remove_port(client, each.number)
        for each in bound:
            if each not in given:
                add_port(client, *each, again=True)
        return bound

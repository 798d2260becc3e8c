"""The numbers that ports have in the whole switch. A device's is its number in the P4 program too."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from uuid import UUID

from p4vs._cache.port_map import LAST_PORT, UNDERLAY_PORT
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import UNDERLAY
from p4vs._switch.controller import Controller

TUNNEL_HOST = LAST_PORT  # the device that is looped to the underlay's
MOST_DEVICES = TUNNEL_HOST - 1
MOST_VIRTUAL_PORTS = 30_000
_FIRST_VIRTUAL = 1000
_TO_TUNNEL_HOST = f"loop:{TUNNEL_HOST}"


class Labels:
    """A label that one configuration does not ask for stays taken until `release`, when no megaflow names it."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._map = controller, controller.messages.ports
        self._devices: dict[str, int] = {}
        self._virtual: dict[UUID, int] = {}
        self._asked: set[str | UUID] = set()
        self._closed_early: list[int] = []
        found = {port.label: port for port in controller.runtime_statistics().ports}
        self._underlay = found.pop(UNDERLAY).device if UNDERLAY in found else None
        for label, port in found.items():
            if label == port.number <= TUNNEL_HOST and (label < TUNNEL_HOST or port.device.startswith("loop:")):
                self._devices[port.device] = label
            else:
                self._close(port.number, label)
        self._map.keep_all_numbers()
        self._free_devices = deque(each for each in range(1, TUNNEL_HOST) if each not in self._devices.values())
        self._free_virtual = deque(range(_FIRST_VIRTUAL, _FIRST_VIRTUAL + MOST_VIRTUAL_PORTS))

    def start_over(self) -> None:
        self._asked = set()

    def loop_the_underlay(self) -> None:
        if self._underlay is None:
            self._open(UNDERLAY_PORT, UNDERLAY, _TO_TUNNEL_HOST)
            self._underlay = _TO_TUNNEL_HOST
        elif self._underlay != _TO_TUNNEL_HOST:
            raise P4vsError("the datapath has an underlay port of its own; give its address with --underlay-ip")
        if (device := f"loop:{UNDERLAY_PORT}") not in self._devices:
            self._open(TUNNEL_HOST, TUNNEL_HOST, device)
            self._devices[device] = TUNNEL_HOST

    def keep(self, devices: Iterable[str]) -> None:
        """Comes before `of_device` for any of them, so that none makes way for another."""
        self._asked.update(devices)

    def of_device(self, device: str, rivals: Callable[[str], bool]) -> int:
        """Opens it if need be. If that fails, the `rivals` among those that are to go may be in its way."""
        self._asked.add(device)
        if device not in self._devices:
            if not self._free_devices:
                raise P4vsError(f"the switch has {MOST_DEVICES} devices and queues already; remove one")
            try:
                self._open(self._free_devices[0], self._free_devices[0], device)
            except P4vsError:
                if not (closed := list(self._close_unasked(rivals))):
                    raise
                self._closed_early += closed
                self._open(self._free_devices[0], self._free_devices[0], device)
            self._devices[device] = self._free_devices.popleft()
        return self._devices[device]

    def of_virtual(self, uuid: UUID) -> int:
        self._asked.add(uuid)
        if uuid not in self._virtual:
            if not self._free_virtual:
                raise P4vsError(f"the switch has {MOST_VIRTUAL_PORTS} tunnel and patch ports already; remove one")
            self._virtual[uuid] = self._free_virtual.popleft()
        return self._virtual[uuid]

    def release(self) -> Iterator[int]:
        """Gives the labels that are free again, one at a time, since the kernel takes a while to close a device."""
        for uuid in self._virtual.keys() - self._asked:
            self._free_virtual.append(label := self._virtual.pop(uuid))
            yield label
        while self._closed_early:
            yield self._closed_early.pop()
        yield from self._close_unasked(lambda _: True)

    def _close_unasked(self, is_chosen: Callable[[str], bool]) -> Iterator[int]:
        """The underlay's loop stays once it is made."""
        for device, label in list(self._devices.items()):
            if device not in self._asked and label != TUNNEL_HOST and is_chosen(device):
                self._close(label, label)
                self._free_devices.append(self._devices.pop(device))
                yield label

    def _open(self, number: int, label: int, device: str) -> None:
        self._controller.devices.add(number, label, device)
        self._map.to_datapath[label] = number

    def _close(self, number: int, label: int) -> None:
        self._controller.devices.remove(number)
        self._map.to_datapath.pop(label, None)

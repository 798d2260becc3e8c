"""Keeps the datapath's taps open. One that was renamed or moved to another namespace could not be found by its name."""

import ctypes
import fcntl
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from p4vs._switch.devices import Bound

_PIDFD_GETFD, _TUNSETPERSIST = 438, 0x400454CB


def _taps_of(pid: int) -> Iterator[tuple[str, int]]:
    """The device text and the file descriptor of each."""
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if link.readlink().name == "tun":
                details = Path(f"/proc/{pid}/fdinfo/{link.name}").read_text(errors="replace")
                yield from ((f"tap:{name}", int(link.name)) for name in re.findall(r"^iff:\t(.+)", details, re.M))


class HeldTaps:
    """If the kernel does not let us have one, a restarted datapath opens it by its name."""

    def __init__(self) -> None:
        self._held: dict[Bound, int] = {}
        self._lock = threading.Lock()

    def follow(self, pid: int, bound: Iterable[Bound]) -> None:
        """Takes those that the datapath has newly opened, and deletes those whose ports are gone."""
        taps = {each for each in bound if each.device.startswith("tap:")}
        with self._lock:
            for each in self._held.keys() - taps:
                with suppress(OSError):  # the datapath does this too, unless it is down
                    fcntl.ioctl(self._held[each], _TUNSETPERSIST, 0)
                os.close(self._held.pop(each))
            if new := {each.device: each for each in taps - self._held.keys()}:
                self._take(pid, new)

    def _take(self, pid: int, wanted: dict[str, Bound]) -> None:
        with suppress(OSError), ExitStack() as stack:
            stack.callback(os.close, process := os.pidfd_open(pid))
            for device, theirs in _taps_of(pid):
                if device in wanted and (ours := ctypes.CDLL(None).syscall(_PIDFD_GETFD, process, theirs, 0)) >= 0:
                    self._held[wanted.pop(device)] = ours

    @contextmanager
    def lent(self) -> Iterator[dict[int, int]]:
        """File descriptors by label, which stay open even if their ports go."""
        with self._lock:
            copies = {each.label: os.dup(fd) for each, fd in self._held.items()}
        try:
            yield copies
        finally:
            for fd in copies.values():
                os.close(fd)

    def close(self) -> None:
        with self._lock:
            while self._held:
                os.close(self._held.popitem()[1])

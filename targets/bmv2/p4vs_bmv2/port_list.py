"""bmv2's ports and their statistics, which its P4Runtime server does not tell.

The list travels in the device config, under a key that bmv2 ignores, so a controller that attaches
later finds it there. The counts are the kernel's, as the switch's process sees them.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from p4vs._p4runtime.runtime_statistics import PortStatistics, RuntimeStatistics
from p4vs_compiler.p4c import P4Program

_KEY = "p4vs_ports"
_COLUMNS = {
    "rx_bytes": 0,
    "rx_packets": 1,
    "rx_errors": 2,
    "rx_dropped": 3,
    "tx_bytes": 8,
    "tx_packets": 9,
    "tx_dropped": 11,
}


def kernel_counts(pid: int) -> dict[str, dict[str, int]]:
    """By interface, in the process's network namespace. Empty if we cannot see the process."""
    try:
        lines = Path(f"/proc/{pid}/net/dev").read_text(errors="surrogateescape").splitlines()[2:]
    except OSError:
        return {}
    rows = {name.strip(): numbers.split() for name, _, numbers in (line.partition(":") for line in lines)}
    return {name: {count: int(row[column]) for count, column in _COLUMNS.items()} for name, row in rows.items()}


@dataclass(frozen=True)
class BoundPort:
    number: int  # in the P4 program
    label: int  # the OpenFlow number
    interface: str
    mac: int
    counts_at_start: dict[str, int]


@dataclass(frozen=True)
class PortList:
    pid: int
    ports: list[BoundPort]

    @classmethod
    def noted_in(cls, program: P4Program) -> Self | None:
        try:
            note = json.loads(program.device_config)[_KEY]
            return cls(int(note["pid"]), [BoundPort(**port) for port in note["ports"]])
        except (ValueError, KeyError, TypeError):
            return None

    def note_in(self, program: P4Program) -> P4Program:
        config = json.loads(program.device_config) | {_KEY: asdict(self)}
        return replace(program, device_config=json.dumps(config).encode())

    def _link_up(self, port: BoundPort) -> bool:
        with suppress(OSError):
            state = Path(f"/proc/{self.pid}/root/sys/class/net/{port.interface}/operstate").read_text()
            return state.strip() in ("up", "unknown")
        return True

    def statistics(self) -> RuntimeStatistics:
        now, ports = kernel_counts(self.pid), []
        for port in self.ports:
            totals = now.get(port.interface, {})
            counts = {name: max(total - port.counts_at_start.get(name, 0), 0) for name, total in totals.items()}
            link_up = self._link_up(port) and (port.interface in now or not now)
            ports.append(PortStatistics(port.number, port.label, port.mac, link_up).with_counts(counts))
        return RuntimeStatistics(ports)

"""What our own runtime counts outside the P4 program. docs/p4runtime.md has the format."""

from dataclasses import dataclass, field
from typing import Any

from finsy.proto import p4r
from google.protobuf import json_format, struct_pb2

from p4vs._p4runtime.client import Client

_EXTERN_TYPE = 0x81


@dataclass(frozen=True)
class PortStatistics:
    number: int  # in the P4 program
    label: int  # the OpenFlow number
    mac: int = 0
    link_up: bool = True
    rx_packets: int = 0
    rx_bytes: int = 0
    rx_dropped: int = 0
    rx_errors: int = 0
    tx_packets: int = 0
    tx_bytes: int = 0
    tx_dropped: int = 0


@dataclass(frozen=True)
class RuntimeStatistics:
    ports: list[PortStatistics]
    drops: dict[str, int] = field(default_factory=dict)
    hint_hits: int = 0
    megaflow_probes: int = 0
    # By the ingress port in the P4 program. A reason of the program's own is the number of its event.
    drops_by_port: dict[int, dict[str, int]] = field(default_factory=dict)
    books: dict[str, int] = field(default_factory=dict)  # empty on a target that keeps none
    entries: dict[str, int] = field(default_factory=dict)  # by table
    process: dict[str, float] = field(default_factory=dict)
    unaccounted_in_latest: int | None = None  # if these are the sums of several datapaths

    @property
    def received(self) -> int:
        return sum(port.rx_packets for port in self.ports)

    @property
    def unaccounted(self) -> int:
        """In the datapath's own books, where a controller is one more port."""
        came = self.received + sum(self.books.get(term, 0) for term in ("from_controllers", "copies", "remade"))
        went = sum(self.books.get(term, 0) for term in ("to_controllers", "released", "absorbed", "held"))
        dropped = sum(count for counts in self.drops_by_port.values() for count in counts.values())
        return came - went - dropped - sum(port.tx_packets for port in self.ports)


def _whole(counts: dict[str, float]) -> dict[str, int]:
    return {name: int(count) for name, count in sorted(counts.items())}


def read_runtime_statistics(client: Client) -> RuntimeStatistics:
    (entity,) = client.read([p4r.Entity(extern_entry=p4r.ExternEntry(extern_type_id=_EXTERN_TYPE))])
    content = json_format.MessageToDict(struct_pb2.Struct.FromString(entity.extern_entry.entry.value))
    ports: list[dict[str, Any]] = [
        {name: value if name == "link_up" else int(value) for name, value in port.items()} for port in content["ports"]
    ]
    return RuntimeStatistics(
        [PortStatistics(**port) for port in ports],
        _whole(content["drops"]),
        sum(int(table["hint_hits"]) for table in content["tables"].values()),
        int(content["tables"].get("megaflow", {}).get("probes", 0)),
        {int(port): _whole(counts) for port, counts in content.get("drops_by_port", {}).items()},
        _whole(content.get("books", {})),
        {name: int(table["entries"]) for name, table in content["tables"].items()},
        content.get("process", {}),
    )

"""What our own runtime counts outside the P4 program. docs/p4runtime.md has the format."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from finsy.proto import p4r
from google.protobuf import struct_pb2

from p4vs._p4runtime.client import Client

_EXTERN_TYPE = 0x81
REMOVED_PORTS = 511  # the number under which all ports that are gone are counted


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
    device: str = ""
    mtu: int = 0
    ifindex: int = 0
    fault: str = ""  # why a restarted datapath could not open it

    def with_counts(self, counts: Mapping[str, Any]) -> Self:
        return replace(self, **counts)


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
    removed: PortStatistics = PortStatistics(REMOVED_PORTS, 0)
    cores: list[dict[str, Any]] = field(default_factory=list)  # of the latest datapath

    @property
    def ports_ever(self) -> list[PortStatistics]:
        return [*self.ports, self.removed]

    @property
    def received(self) -> int:
        return sum(port.rx_packets for port in self.ports_ever)

    @property
    def unaccounted(self) -> int:
        """In the datapath's own books, where a controller is one more port."""
        made = ("from_controllers", "pieces", "dequeued", "copies", "remade")
        came = self.received + sum(self.books.get(term, 0) for term in made)
        went = sum(self.books.get(term, 0) for term in ("to_controllers", "released", "absorbed", "held"))
        dropped = sum(count for counts in self.drops_by_port.values() for count in counts.values())
        return came - went - dropped - sum(port.tx_packets for port in self.ports_ever)


def _plain(message: struct_pb2.Struct) -> dict[str, Any]:
    """As json_format would give it, several times sooner: links are watched through this."""
    return {name: _plain_value(value) for name, value in message.fields.items()}


def _plain_value(value: struct_pb2.Value) -> Any:
    if number := value.number_value:
        return number
    if (kind := value.WhichOneof("kind")) == "struct_value":
        return _plain(value.struct_value)
    return list(map(_plain_value, value.list_value.values)) if kind == "list_value" else kind and getattr(value, kind)


def _whole(counts: dict[str, float]) -> dict[str, int]:
    return {name: int(count) for name, count in sorted(counts.items())}


def _port(content: dict[str, Any]) -> PortStatistics:
    whole: dict[str, Any] = {name: int(value) for name, value in content.items() if isinstance(value, float)}
    return PortStatistics(**content | whole)


def read_runtime_statistics(client: Client) -> RuntimeStatistics:
    (entity,) = client.read([p4r.Entity(extern_entry=p4r.ExternEntry(extern_type_id=_EXTERN_TYPE))])
    content = _plain(struct_pb2.Struct.FromString(entity.extern_entry.entry.value))
    return RuntimeStatistics(
        list(map(_port, content["ports"])),
        _whole(content["drops"]),
        sum(int(table["hint_hits"]) for table in content["tables"].values()),
        int(content["tables"].get("megaflow", {}).get("probes", 0)),
        {int(port): _whole(counts) for port, counts in content.get("drops_by_port", {}).items()},
        _whole(content.get("books", {})),
        {name: int(table["entries"]) for name, table in content["tables"].items()},
        content.get("process", {}),
        removed=_port(content.get("removed_ports", {"number": REMOVED_PORTS, "label": 0})),
        cores=content.get("cores", []),
    )

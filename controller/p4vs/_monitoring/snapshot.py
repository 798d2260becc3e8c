"""What a switch says about itself at one moment. It crosses the control socket as JSON."""

from typing import Any, TypedDict

FORMAT = 1
COMMAND, WITH_FLOWS = "monitor/snapshot", "--flows"


class Port(TypedDict):
    number: int
    name: str
    link_up: bool | None  # None: it has no device
    counts: dict[str, int]  # that only grow
    held: dict[str, int]  # its megaflows, masks and connections
    budgets: dict[str, int]  # for those; 0 is none
    drops: dict[str, int]


class Fill(TypedDict):
    entries: int
    limit: int


class Flow(TypedDict):
    match: str
    actions: str
    packets: float  # a second
    bytes: float


class Snapshot(TypedDict):
    format: int
    time: float  # monotonic
    started: float  # since 1970
    counts: dict[str, float]  # that only grow
    levels: dict[str, int]
    ports: list[Port]
    tables: dict[str, Fill]
    zones: dict[str, Fill]  # the fullest of those that have a limit
    processes: dict[str, dict[str, float]]  # `controller`, and `datapath` if the target tells
    cores: list[dict[str, float]]  # the forwarding threads, if the target tells
    drop_causes: list[dict[str, Any]]
    flows: list[Flow]


def printable(text: str) -> str:
    """Users' text, with nothing that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def port_title(port: Port) -> str:
    number, name = str(port["number"]), printable(port["name"])
    return name if name == number or port["number"] > 0xFF00 else f"{number} ({name})"

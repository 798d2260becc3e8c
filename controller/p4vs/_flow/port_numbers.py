"""OpenFlow port numbers, in their 16-bit form, and their text."""

import re
from collections.abc import Mapping

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted, unknown

FIRST_RESERVED = 0xFF00
UNSET, IN_PORT, TABLE, NORMAL, FLOOD, ALL, CONTROLLER, LOCAL, NONE = range(0xFFF7, 0x10000)
UNDERLAY = FIRST_RESERVED  # not OpenFlow's: the port that tunnels cross, which rules cannot name
UNDERLAY_NAME = "underlay"
WIDE_OFFSET = 0xFFFF0000  # OpenFlow 1.1 moved the reserved ports up by this much

_RESERVED_NAMES = {
    UNSET: "UNSET",
    IN_PORT: "IN_PORT",
    TABLE: "TABLE",
    NORMAL: "NORMAL",
    FLOOD: "FLOOD",
    ALL: "ALL",
    CONTROLLER: "CONTROLLER",
    LOCAL: "LOCAL",
    NONE: "ANY",
}
RESERVED_PORTS = {name: number for number, name in _RESERVED_NAMES.items()} | {"NONE": NONE}
_DECIMAL = re.compile(r"[0-9]{1,20}")

PortNames = Mapping[str, int]


def is_real(port: int) -> bool:
    """Whether a switch can have a port of this number."""
    return 0 < port < FIRST_RESERVED or port == LOCAL


def widen(port: int) -> int:
    return port + WIDE_OFFSET if port >= FIRST_RESERVED else port


def narrow(port: int) -> int:
    return port & 0xFFFF if port < FIRST_RESERVED or port >= WIDE_OFFSET + FIRST_RESERVED else NONE


def find_port(text: str, names: PortNames) -> int | None:
    if _DECIMAL.fullmatch(text):
        number = int(text)
        if number <= NONE or WIDE_OFFSET + FIRST_RESERVED <= number <= WIDE_OFFSET + NONE:
            return number & 0xFFFF
        raise P4vsError(f"port {quoted(text)} is out of range; ports are numbered 1 to {FIRST_RESERVED - 1}")
    if len(text) > 1 and text[0] == text[-1] == '"':
        return names.get(text[1:-1])
    return RESERVED_PORTS.get(text.upper(), names.get(text))


def parse_port(text: str, names: PortNames) -> int:
    port = find_port(text, names)
    if port is None:
        advice = "write a port number, or a name that the ports file (ports.txt or --ports) gives"
        raise unknown("port", text.strip('"'), names, advice)
    return port


def format_port(port: int) -> str:
    return _RESERVED_NAMES.get(port) or str(port)

"""The collectors that `--ipfix` names."""

import re
import socket
from collections.abc import Iterable
from typing import Any, NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

_DEFAULT_PORT = 4739
_FORM = re.compile(r"([0-9]{1,10})=(?:\[([^\]]+)\]|([^:\[\]]+))(?::([0-9]{1,5}))?")


class Collector(NamedTuple):
    collector_set: int
    family: socket.AddressFamily
    address: tuple[Any, ...]


def _collector(text: str) -> Collector:
    found = _FORM.fullmatch(text)
    if not found or int(found[1]) >> 32 or not 0 < int(found[4] or _DEFAULT_PORT) < 1 << 16:
        raise P4vsError(f"--ipfix {quoted(text)} is not SET=HOST[:PORT]; write one like 1=127.0.0.1:4739 or 1=[::1]")
    host = found[2] or found[3]
    try:
        family, _, _, _, address = socket.getaddrinfo(host, int(found[4] or _DEFAULT_PORT), type=socket.SOCK_DGRAM)[0]
    except (OSError, ValueError):
        raise P4vsError(f"--ipfix: there is no host {quoted(host)}; write an IP address, or a known name") from None
    return Collector(int(found[1]), family, address)


def parse_collectors(texts: Iterable[str]) -> tuple[Collector, ...]:
    return tuple(dict.fromkeys(map(_collector, texts)))

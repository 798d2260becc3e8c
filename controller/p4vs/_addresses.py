"""Addresses to listen on or connect to. With no host they mean loopback."""

import ipaddress
import logging
import re
import socket
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from p4vs._errors import InUseError, P4vsError

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_LONGEST_SOCKET_PATH = 107
_OPENFLOW_PORT = 6653
_HANDOVER_SECONDS, _POLL_SECONDS = 10, 0.005


def _tcp_port(text: str, address: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or int(text) > 65535:
        raise P4vsError(f"{address!r}: {text!r} is not a TCP port; write a number up to 65535")
    return int(text)


def _check_length(path: Path) -> None:
    if len(bytes(path)) > _LONGEST_SOCKET_PATH:
        raise P4vsError(f"{path}: a socket's path can have {_LONGEST_SOCKET_PATH} bytes; give a shorter one")


def grpc_address(text: str) -> str:
    """From unix:PATH, HOST:PORT or PORT."""
    if text.startswith("unix:"):
        return f"unix:{Path(text.removeprefix('unix:').removeprefix('//')).absolute()}"
    host, _, port = text.rpartition(":")
    if not port.isdigit():
        raise P4vsError(f"{text!r} is not a P4Runtime address; write PORT, HOST:PORT or unix:PATH")
    return f"{host or LOOPBACK}:{_tcp_port(port, text)}"


def openflow_address(text: str, listens: bool) -> tuple[Path | tuple[str, int], bool]:
    """And whether it takes TLS. From punix:PATH or ptcp:[PORT][:IP], or else unix:PATH or tcp:IP[:PORT]."""
    kind, _, rest = text.partition(":")
    kind = kind[1:] * kind.startswith("p") if listens else kind
    if kind == "unix" and rest:
        _check_length(Path(rest))
        return Path(rest), False
    if kind not in ("tcp", "ssl"):
        if listens:
            raise P4vsError(
                f"{text!r} is not an address to listen on; write punix:PATH, ptcp:PORT[:IP] or pssl:PORT[:IP]"
            )
        raise P4vsError(f"{text!r} is not a controller's address; write tcp:IP[:PORT], ssl:IP[:PORT] or unix:PATH")
    if listens:
        port, _, host = rest.partition(":")
    else:
        host, _, port = rest.rpartition(":") if re.search(r"^[^:]*:[^:]*$|\]:", rest) else (rest, "", "")
    try:
        host = str(ipaddress.ip_address(LOOPBACK if host in ("", "localhost") else host.strip("[]")))
    except ValueError:
        raise P4vsError(f"{text!r}: {host!r} is not an IP address; write one like {LOOPBACK}") from None
    return (host, _tcp_port(port, text) if port else _OPENFLOW_PORT), kind == "ssl"


def warn_if_exposed(service: str, host: str, advice: str) -> None:
    """For a listener without TLS."""
    with suppress(OSError, ValueError):  # then nothing can listen there, which is reported when it tries
        addresses = [ipaddress.ip_address(found[4][0]) for found in socket.getaddrinfo(host.strip("[]"), None)]
        if not all((getattr(each, "ipv4_mapped", None) or each).is_loopback for each in addresses):
            log.warning("%s listens on %s without TLS, open to all who can reach it; %s", service, host, advice)


def check_socket_path(path: Path) -> None:
    """Makes sure that listening at `path` takes nothing from anyone. A dead socket may be replaced."""
    _check_length(path)
    if not path.parent.is_dir():
        raise P4vsError(f"{path}: there is no folder {path.parent}; make it, or give another path")
    if not path.exists():
        return
    if not stat.S_ISSOCK(path.stat().st_mode):
        raise P4vsError(f"{path} exists and is not a socket; give another path")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            return
        except OSError:
            pass
    raise InUseError(f"{path} is in use; stop what listens there, or give another path")


def when_free(check: Callable[[], object]) -> None:
    """Gives a deposed controller time to let go of what `check` finds in use."""
    give_up = time.monotonic() + _HANDOVER_SECONDS
    while time.monotonic() < give_up:
        with suppress(InUseError):
            check()
            return
        time.sleep(_POLL_SECONDS)
    check()

"""Where simple_switch_grpc may serve P4Runtime."""

import ipaddress
import os
import socket
from pathlib import Path

from p4vs._addresses import check_socket_path
from p4vs._errors import P4vsError


def free_address(address: str) -> str:
    """Checks what bmv2 does not: it would share a TCP port with another switch, and crashes if it cannot listen."""
    if address.startswith("unix:"):
        check_socket_path(Path(address.removeprefix("unix:")))
        return address
    host, _, port = address.rpartition(":")
    try:
        ip = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        ip = None
    if ip is None or not ip.is_loopback:
        raise P4vsError(f"the bmv2 target serves only on loopback, not on {host}; write {port} alone, or unix:PATH")
    try:
        with socket.create_server(
            (str(ip), int(port)), family=socket.AF_INET6 if ip.version == 6 else socket.AF_INET
        ) as probe:
            return f"{f'[{ip}]' if ip.version == 6 else ip}:{probe.getsockname()[1]}"
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise P4vsError(f"cannot serve P4Runtime at {address} ({reason}); give another address") from None


def is_listening(address: str) -> bool:
    if address.startswith("unix:"):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(address.removeprefix("unix:")) == 0
    host, _, port = address.rpartition(":")
    with socket.socket(socket.AF_INET6 if "[" in host else socket.AF_INET) as probe:
        return probe.connect_ex((host.strip("[]"), int(port))) == 0

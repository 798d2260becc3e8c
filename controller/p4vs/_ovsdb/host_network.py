"""The host's own interfaces, addresses and routes, as iproute2 shows and sets them."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address, ip_interface
from typing import Any, NamedTuple

from p4vs._errors import P4vsError
from p4vs._tunnels.slots import Address
from p4vs._tunnels.underlay import Interface, Network, route_prefix

_NOT_PLAIN = {"via", "encap", "from"}  # such a route cannot be followed, and `encap` even gives `dst` another meaning


class Link(NamedTuple):
    mac: bytes
    mtu: int
    is_up: bool
    addresses: tuple[Interface, ...]


class Route(NamedTuple):
    network: Network
    link: str
    gateway: Address | None


@dataclass(frozen=True)
class HostNetwork:
    links: Mapping[str, Link]
    routes: tuple[Route, ...]  # of equal ones, the preferred first

    @cached_property
    def links_down(self) -> set[str]:
        return {name for name, link in self.links.items() if not link.is_up}

    def link_towards(self, address: Address) -> str | None:
        routes = (each for each in self.routes if address in each.network)
        best = max(routes, key=lambda each: each.network.prefixlen, default=None)
        return best.link if best else None


def _ip(*words: str) -> str:
    try:
        done = subprocess.run(["ip", *words], capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        raise P4vsError("--ovsdb needs the `ip` command; install iproute2") from None
    if done.returncode:
        raise P4vsError(done.stderr.strip().partition("\n")[0])
    return done.stdout


def _shown(*words: str) -> Any:
    return json.loads(_ip("-json", *words) or "[]", strict=False)  # iproute2 leaves control characters in names


def _link(shown: dict[str, Any]) -> Link:
    addresses = (ip_interface(f"{each['local']}/{each['prefixlen']}") for each in shown["addr_info"] if "local" in each)
    mac = bytes.fromhex(shown["address"].replace(":", "")) if shown.get("link_type") == "ether" else bytes(6)
    usable = tuple(each for each in addresses if not (each.version == 6 and each.is_link_local))
    return Link(mac, shown["mtu"], "UP" in shown["flags"], usable)


def _routes(version: int) -> Iterator[Route]:
    for shown in sorted(_shown(f"-{version}", "route"), key=lambda route: route.get("metric", 0)):
        hop = shown.get("nexthops", [shown])[0]
        if "dev" in hop and not _NOT_PLAIN & {*shown, *hop} and shown.get("type", "unicast") == "unicast":
            network = route_prefix(shown["dst"], version)
            yield Route(network, hop["dev"], ip_address(hop["gateway"]) if "gateway" in hop else None)


def read_host_network() -> HostNetwork:
    links = {shown["ifname"]: _link(shown) for shown in _shown("address") if shown}
    return HostNetwork(links, (*_routes(4), *_routes(6)))


def set_link(name: str, *setting: str) -> None:
    _ip("link", "set", "dev", name, *setting)

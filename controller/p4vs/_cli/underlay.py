"""The options that describe the underlay, and what their text means."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from ipaddress import ip_interface
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted
from p4vs._rules.pipeline import Pipeline
from p4vs._tunnels.arrivals import Receiver
from p4vs._tunnels.settings import parse_address
from p4vs._tunnels.slots import Address
from p4vs._tunnels.underlay import Interface, Network, Underlay, route_prefix

MOST_OF_EACH = 1024
_NO_ADDRESS = "the underlay has no address; give one like --underlay-ip 192.0.2.1/24"

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def _option(name: str, metavar: str, text: str) -> object:
    return typer.Option(f"--underlay-{name}", metavar=metavar, help=text, rich_help_panel="Underlay")


Addresses = Annotated[list[str] | None, _option("ip", "IP/LENGTH", "Our address for tunnels. May be repeated.")]
Routes = Annotated[
    list[str] | None, _option("route", "PREFIX=GATEWAY", "A route; PREFIX may be `default`. May be repeated.")
]
FixedNeighbours = Annotated[
    list[str] | None, _option("neighbour", "IP=MAC", "A neighbour that is never asked for. May be repeated.")
]
Mac = Annotated[str | None, _option("mac", "MAC", "Our MAC address. By default the Linux interface's.")]


def _mac(text: str) -> bytes:
    if re.fullmatch(r"[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}", text):
        mac = bytes.fromhex(text.replace(":", ""))
        if any(mac) and not mac[0] & 1:
            return mac
    raise P4vsError(f"{quoted(text)} is not the MAC address of one host; write it like 02:00:00:00:00:01")


def _interface(text: str) -> Interface:
    address_text, _, length = text.partition("/")
    address = parse_address(address_text)
    if address.is_multicast or address.is_unspecified:
        raise P4vsError(f"{address} is not the address of one host; write one like 192.0.2.1/24")
    if not re.fullmatch("[0-9]{1,3}", length) or int(length) > address.max_prefixlen:
        raise P4vsError(f"{quoted(text)} needs a prefix length of 0 to {address.max_prefixlen}, like {address}/24")
    return ip_interface(f"{address}/{int(length)}")


def _pair(text: str, example: str) -> tuple[str, str]:
    left, _, right = text.partition("=")
    if not left or not right:
        raise P4vsError(f"{quoted(text)} lacks a part; write it like {example}")
    return left, right


def _on_link(underlay: Underlay, text: str) -> Address:
    address = parse_address(text)
    if not underlay.facing(address) or underlay.owns(address) or address.is_multicast:
        raise P4vsError(f"{address} is not a neighbour; write another host's address within an --underlay-ip prefix")
    return address


def _route(underlay: Underlay, text: str) -> tuple[Network, Address]:
    prefix, via = _pair(text, "198.51.100.0/24=192.0.2.254")
    gateway = _on_link(underlay, via)
    try:
        network = route_prefix(prefix, gateway.version)
    except ValueError:
        raise P4vsError(f"{quoted(prefix)} is not a prefix; write default, or one like 198.51.100.0/24") from None
    if network.version != gateway.version:
        raise P4vsError(f"{network} and {gateway} differ in IP version; give both the same")
    return network, gateway


def _neighbour(underlay: Underlay, text: str) -> tuple[Address, bytes]:
    address, mac = _pair(text, "192.0.2.2=02:00:00:00:00:02")
    return _on_link(underlay, address), _mac(mac)


def _each(name: str, texts: Sequence[str] | None, read: Callable[[str], _Value]) -> list[_Value]:
    try:
        if len(texts or ()) > MOST_OF_EACH:
            raise P4vsError(f"there can be {MOST_OF_EACH}; give fewer")
        return [read(text) for text in dict.fromkeys(texts or ())]
    except P4vsError as error:
        raise P4vsError(f"--underlay-{name}: {error}") from None


def _unique(name: str, pairs: list[tuple[_Key, _Value]]) -> dict[_Key, _Value]:
    found: dict[_Key, _Value] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise P4vsError(f"--underlay-{name}: {key} is given twice; keep one")
    return found


def _own_mac(device: str | None, first: Interface) -> bytes:
    """A Linux interface's, or else a local one that follows from our address."""
    try:
        return _mac(Path("/sys/class/net", device or "", "address").read_text().strip())
    except (OSError, P4vsError):
        return b"\x02\x00" + (first.packed if first.version == 4 else zlib.crc32(first.packed).to_bytes(4))


@dataclass(frozen=True)
class UnderlayOptions:
    addresses: Sequence[str] | None
    routes: Sequence[str] | None
    neighbours: Sequence[str] | None
    mac: str | None

    def check(self, pipeline: Pipeline, has_port: bool = False) -> None:
        if self.addresses:
            Receiver(pipeline.tunnels, pipeline.tlv_map)
        elif has_port:
            raise P4vsError(_NO_ADDRESS)

    def underlay(self, device: str | None = None) -> Underlay | None:
        interfaces = _each("ip", self.addresses, _interface)
        if not interfaces:
            if self.routes or self.neighbours or self.mac:
                raise P4vsError(_NO_ADDRESS)
            return None
        mac = _each("mac", [self.mac], _mac)[0] if self.mac else _own_mac(device, interfaces[0])
        link = Underlay(mac, tuple(interfaces))
        routes = _each("route", self.routes, lambda text: _route(link, text))
        neighbours = _each("neighbour", self.neighbours, lambda text: _neighbour(link, text))
        return replace(link, gateways=_unique("route", routes), fixed_neighbours=_unique("neighbour", neighbours))

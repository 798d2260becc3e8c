"""The network that tunnels cross: our addresses on it, and the routes to other ends."""

from dataclasses import dataclass, field
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface, IPv6Network, ip_network
from typing import NamedTuple

from p4vs._tunnels.slots import Address

Interface = IPv4Interface | IPv6Interface
Network = IPv4Network | IPv6Network


def route_prefix(text: str, version: int) -> Network:
    """As `ip route` writes it."""
    return ip_network({4: "0.0.0.0/0", 6: "::/0"}[version] if text == "default" else text)


class Path(NamedTuple):
    source: Address
    next_hop: Address


@dataclass(frozen=True)
class Underlay:
    mac: bytes
    interfaces: tuple[Interface, ...]  # each an address of ours, and the network that is on its link
    gateways: dict[Network, Address] = field(default_factory=dict)  # each is on the link
    fixed_neighbours: dict[Address, bytes] = field(default_factory=dict)

    def owns(self, address: Address) -> bool:
        return any(address == interface.ip for interface in self.interfaces)

    def facing(self, neighbour: Address) -> Interface | None:
        """The interface that has this address on its link."""
        found = [each for each in self.interfaces if neighbour in each.network]
        if neighbour.version == 6 and neighbour.is_link_local:  # IPv6 routers go by such addresses
            found = found or [each for each in self.interfaces if each.version == 6]
        return max(found, key=lambda each: each.network.prefixlen, default=None)

    def path_to(self, remote: Address) -> Path | None:
        """By the longest prefix."""
        if remote.is_multicast or self.owns(remote):
            return None
        next_hops = self.gateways | {interface.network: remote for interface in self.interfaces}
        best = max((each for each in next_hops if remote in each), key=lambda each: each.prefixlen, default=None)
        if best is None or (interface := self.facing(next_hops[best])) is None:
            return None
        return Path(interface.ip, next_hops[best])


NO_UNDERLAY = Underlay(bytes(6), ())  # for a switch that may find one later

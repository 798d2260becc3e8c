"""Finds the underlay as Open vSwitch's userspace datapath does: an internal port that the host's routes name."""

from collections import Counter
from collections.abc import Collection, Iterable

from p4vs._bridges.labels import TUNNEL_HOST
from p4vs._flow.protocols import ETH_IPV4, ETH_IPV6
from p4vs._ovsdb.host_network import HostNetwork
from p4vs._rules.ports import TunnelHost
from p4vs._tunnels.ports import TunnelPort
from p4vs._tunnels.slots import Address
from p4vs._tunnels.underlay import Underlay


def link_of(tunnel: TunnelPort, network: HostNetwork) -> str | None:
    """None if the rules choose both its ends."""
    if isinstance(tunnel.remote, Address):
        return network.link_towards(tunnel.remote)
    owners = (name for name, link in network.links.items() if any(each.ip == tunnel.local for each in link.addresses))
    return next(owners, None)


def choose_link(tunnels: Collection[TunnelPort], internal: Iterable[str], network: HostNetwork) -> str | None:
    """The one that carries the most tunnels."""
    candidates = sorted(name for name in internal if name in network.links and network.links[name].addresses)
    votes = Counter(link_of(tunnel, network) for tunnel in tunnels)
    best = max(candidates, key=votes.__getitem__, default=None)
    return best if best and (votes[best] or votes[None]) else None


def underlay_on(name: str, network: HostNetwork) -> Underlay:
    link = network.links[name]
    on_link = Underlay(link.mac, link.addresses)
    routes = (each for each in reversed(network.routes) if each.link == name)
    gateways = {each.network: each.gateway for each in routes if each.gateway and on_link.facing(each.gateway)}
    return Underlay(link.mac, link.addresses, gateways)


def tunnel_host(underlay: Underlay, tunnels: Iterable[TunnelPort]) -> TunnelHost:
    addresses = frozenset((ETH_IPV4 if each.version == 4 else ETH_IPV6, int(each.ip)) for each in underlay.interfaces)
    return TunnelHost(TUNNEL_HOST, addresses, frozenset(tunnel.udp_port for tunnel in tunnels))

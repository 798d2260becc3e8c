"""What an Interface row asks for: a device of the datapath, a tunnel, or one end of a patch."""

from pathlib import Path
from typing import NamedTuple

from p4vs._bridges.words import Complaints, is_true, named
from p4vs._errors import P4vsError
from p4vs._flow.words import quoted
from p4vs._ovsdb.host_network import HostNetwork
from p4vs._ovsdb.rows import InterfaceRow
from p4vs._rules.meters import Band, Meter
from p4vs._tunnels.ports import TunnelPort
from p4vs._tunnels.settings import UDP_PORTS

INTERNAL, PATCH = "internal", "patch"
LINUX_TYPES = (INTERNAL, "system", "tap")
TYPES = ("dpdk", "dpdkvhostuser", "dpdkvhostuserclient", PATCH, *LINUX_TYPES, *UDP_PORTS)
_LONGEST_LINUX_NAME = 15
_MOST_A_METER = (1 << 32) - 1
_DEFAULT_BURST_KILOBITS, _DEFAULT_BURST_KILOPACKETS = 8000, 16


class Wanted(NamedTuple):
    kind: str
    device: str = ""  # as `--port` has it
    tunnel: TunnelPort | None = None
    peer: str = ""


def _option(row: InterfaceRow, key: str) -> str:
    if not (value := row.options.get(key)):
        raise P4vsError(f"a {row.type} interface needs options:{key}")
    return value


def _linux_name(name: str) -> str:
    if not 0 < len(name.encode()) <= _LONGEST_LINUX_NAME or any(each in "/:%," or each.isspace() for each in name):
        raise P4vsError(f"{quoted(name)} cannot be a Linux interface; use up to 15 bytes, without spaces or / : % ,")
    return name


def _tunnel(row: InterfaceRow) -> TunnelPort:
    tunnel = TunnelPort.of(row.type, row.options)
    if tunnel.not_carried:
        raise P4vsError(f"p4vs cannot honour options:{tunnel.not_carried[0]}; leave that out")
    return tunnel


def wanted_by(row: InterfaceRow, is_local: bool, network: HostNetwork, sockets: Path) -> Wanted:
    """The interface that has its bridge's name `is_local`. vhost-user servers listen in the folder `sockets`."""
    kind = INTERNAL if is_local else row.type or "system"
    if kind in (INTERNAL, "tap"):
        return Wanted(kind, f"tap:{_linux_name(row.name)}")
    if kind == "system":
        if _linux_name(row.name) not in network.links:
            raise P4vsError(f"could not open network device {row.name} (No such device)")
        return Wanted(kind, row.name)
    if kind == "dpdk":
        return Wanted(kind, f"dpdk:{_option(row, 'dpdk-devargs')}")
    if kind == "dpdkvhostuserclient":
        return Wanted(kind, f"vhost-client:{_option(row, 'vhost-server-path')}")
    if kind == "dpdkvhostuser":
        if "/" in row.name:
            raise P4vsError("the name is that of a socket, so it cannot have a /")
        return Wanted(kind, f"vhost:{sockets / row.name}")
    if kind == PATCH:
        if _option(row, "peer") == row.name:
            raise P4vsError("a patch port cannot be its own peer; name the other end in options:peer")
        return Wanted(kind, peer=row.options["peer"])
    if kind in UDP_PORTS:
        return Wanted(kind, tunnel=_tunnel(row))
    raise P4vsError(f"p4vs has no interfaces of type {quoted(kind)}; use one of {', '.join(sorted(TYPES))}")


def policers_of(row: InterfaceRow) -> tuple[Meter, ...]:
    packet_burst = row.ingress_policing_kpkts_burst or _DEFAULT_BURST_KILOPACKETS
    limits = (
        ("kbps", row.ingress_policing_rate, row.ingress_policing_burst or _DEFAULT_BURST_KILOBITS),
        ("pktps", row.ingress_policing_kpkts_rate * 1000, packet_burst * 1000),
    )
    return tuple(
        Meter(0, frozenset({unit, "burst"}), (Band("drop", min(rate, _MOST_A_METER), min(burst, _MOST_A_METER)),))
        for unit, rate, burst in limits
        if rate
    )


def note_lacks(row: InterfaceRow, complaints: Complaints) -> None:
    for feature, is_asked_for in (("CFM", row.cfm_mpid is not None), ("LLDP", is_true(row.lldp, "enable"))):
        if is_asked_for:
            complaints.lack(named("interface", row.name), feature)

"""Between the rows of a bridge and its bonds, LACP, BFD and mirrors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from uuid import UUID

from p4vs._bridges.layout import Placed
from p4vs._bridges.member_ports import MemberPorts
from p4vs._bridges.words import Complaints, named
from p4vs._flow.forms import MAC
from p4vs._links.lacp import Status as LacpStatus
from p4vs._links.ports import InterfaceSettings, PortSettings
from p4vs._links.service import BridgeLinks
from p4vs._links.settings import BfdSettings, BondMode, BondSettings, LacpLinkSettings, LacpSettings, Options
from p4vs._links.text import bfd_status
from p4vs._ovsdb.rows import BridgeRow, MirrorRow, PortRow, Status, Words
from p4vs._translation.links import Mirror


class LinkRows:
    def __init__(self, row: BridgeRow, placed: Sequence[Placed], ports: MemberPorts, complaints: Complaints) -> None:
        self._row, self._ports, self._complaints = row, ports, complaints
        self._by_port: defaultdict[UUID, list[Placed]] = defaultdict(list)
        for each in sorted(placed, key=lambda each: each.port.number):
            self._by_port[each.port_row.uuid].append(each)

    def _options(self, subject: str, column: str, words: Words) -> Options:
        return Options(column, words, partial(self._complaints.add, subject))

    def _interface(self, placed: Placed) -> InterfaceSettings:
        row, port, subject = placed.row, placed.port, named("interface", placed.row.name)
        bfd = BfdSettings.of(self._options(subject, "bfd", row.bfd))
        if bfd and port.peer is not None:
            self._complaints.lack(subject, "BFD on a patch port")
            bfd = None
        lacp = LacpLinkSettings.of(port.number, self._options(subject, "other_config", row.other_config))
        return InterfaceSettings(port.number, row.name, self._ports.mac_of(port), lacp, bfd)

    def _port(self, members: Sequence[Placed], bridge_mac: int) -> PortSettings:
        row = members[0].port_row
        subject, is_bond, bond, lacp = named("port", row.name), len(members) > 1, None, None
        other = self._options(subject, "other_config", row.other_config)
        if row.lacp not in (None, "off") and any(each.port.peer is not None for each in members):
            self._complaints.lack(subject, "LACP on a patch port")
        elif row.lacp and row.lacp != "off":
            lacp = LacpSettings.of(row.lacp, bridge_mac, is_bond, other)
        if is_bond:
            bond = BondSettings.of(row.bond_mode, row.bond_updelay, row.bond_downdelay, other)
            if bond.mode == BondMode.BALANCE_TCP and not lacp:
                self._complaints.add(subject, "balance-tcp carries nothing without LACP; set lacp=active")
            if bond.mode == BondMode.BALANCE_SLB and self._row.flood_vlans:
                self._complaints.add(subject, "balance-slb needs learning, so frames may loop in the flood_vlans")
        return PortSettings(row.name, tuple(map(self._interface, members)), bond, lacp, row.bond_active_slave or "")

    def ports(self, bridge_mac: int) -> Iterator[PortSettings]:
        for members in self._by_port.values():
            row = members[0].port_row
            if len(members) > 1 or row.lacp or members[0].row.bfd:
                yield self._port(members, bridge_mac)

    def _selected(self, mirror: MirrorRow, rows: Iterable[PortRow]) -> frozenset[int]:
        """As in Open vSwitch, a mirror sees nothing at a patch port."""
        uuids = self._by_port if mirror.select_all else [row.uuid for row in rows]
        if not self._by_port.keys() >= set(uuids):
            self._complaints.add(named("mirror", mirror.name), "a port that it selects is not open in its bridge")
        placed = (each for uuid in uuids for each in self._by_port.get(uuid, ()))
        return frozenset(each.port.number for each in placed if each.port.peer is None)

    def mirrors(self) -> Iterator[Mirror]:
        for row in sorted(self._row.mirrors, key=lambda row: row.uuid):
            subject, outputs = named("mirror", row.name), row.output_port and self._by_port.get(row.output_port.uuid)
            if row.output_port and not outputs:
                self._complaints.add(subject, "it is ignored, since its output_port is not open in its bridge")
            elif not (outputs or row.output_vlan):
                self._complaints.add(subject, "it is ignored; give it an output_port or an output_vlan")
            else:
                if outputs and row.output_vlan:
                    self._complaints.add(subject, "its output_vlan is ignored, since it has an output_port")
                selected = self._selected(row, row.select_src_port), self._selected(row, row.select_dst_port)
                port, vlan = (outputs[0].port.number, 0) if outputs else (None, row.output_vlan or 0)
                yield Mirror(str(row.uuid), *selected, frozenset(row.select_vlan), port, vlan, row.snaplen or 0)


def add_status(rows: Status, links: BridgeLinks, placed: Placed) -> None:
    port, number = links.ports.get(placed.port_row.name), placed.port.number
    session, lacp = port and port.sessions.get(number), port and port.lacp
    rows[placed.row.uuid]["bfd_status"] = bfd_status(session) if session else {}
    rows[placed.row.uuid]["lacp_current"] = lacp.links[number].status != LacpStatus.DEFAULTED if lacp else None
    active = port.interfaces.get(port.bond.active or 0) if port and port.bond else None
    rows[placed.port_row.uuid] = {"bond_active_slave": MAC.format_value(active.mac) if active else None}


def mirror_status(links: BridgeLinks) -> Status:
    return {UUID(key): {"statistics": counts} for key, counts in links.mirror_statistics().items()}

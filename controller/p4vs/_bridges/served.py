"""One bridge of the live switch: its tables, its OpenFlow side, and what its Bridge row sets."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from p4vs._bridges.controllers import Controllers
from p4vs._bridges.interfaces import INTERNAL, LINUX_TYPES
from p4vs._bridges.layout import Placed
from p4vs._bridges.links import LinkRows
from p4vs._bridges.member_ports import MemberPorts, local_mac
from p4vs._bridges.numbering import Numbering
from p4vs._bridges.words import Complaints, is_true, named
from p4vs._errors import P4vsError
from p4vs._flow.field_names import parse_subfield
from p4vs._flow.port_numbers import NORMAL
from p4vs._flow.words import quoted
from p4vs._learning.mac_table import MAC_AGEING_SECONDS, MAC_TABLE_SIZE
from p4vs._learning.table_limits import TableLimit
from p4vs._links.service import BridgeLinks
from p4vs._openflow.agent import Agent
from p4vs._ovsdb.host_network import set_link
from p4vs._ovsdb.rows import BridgeRow, FlowTableRow
from p4vs._rules.actions import Output
from p4vs._rules.rule import Rule
from p4vs._switch.serving import Serving
from p4vs._tls import Credentials
from p4vs._translation.editing import Edit
from p4vs._translation.fabric import Member
from p4vs._translation.settings import PortConfig

_TABLE_SIZES, _AGEING_SECONDS = (10, 1_000_000), (15, 3600)  # to which Open vSwitch holds them too
_LACKING = {
    "stp_enable": "spanning tree",
    "rstp_enable": "rapid spanning tree",
    "mcast_snooping_enable": "multicast snooping",
    "netflow": "NetFlow",
    "sflow": "sFlow",
    "ipfix": "IPFIX for a whole bridge (use the sample action and --ipfix)",
}


class ServedBridge:
    def __init__(
        self, member: Member, row: BridgeRow, serving: Serving, folder: Path, on_news: Callable[[], None]
    ) -> None:
        self.member, self.row, self._serving = member, row, serving
        self.ports, self.numbering = MemberPorts(member, serving.ports), Numbering(row.name)
        self.agent = Agent(replace(serving.agent.switch, ports=self.ports, member=member), serving.agent)
        self.agent.on_port_switched = self._switch_link
        self._doors = serving.service.add(self.agent)
        self.controllers = Controllers(self._doors, folder)
        self.mac = local_mac(row.uuid.bytes)
        self.links, self._on_news = BridgeLinks(member, self.agent.switch.cache, self._tell_of_links), on_news
        self._regime: str | None = None  # who is in charge of the rules

    def edit(self) -> Edit:
        return Edit(self.member, self.agent.switch.clock())

    def close(self) -> Edit:
        self._serving.service.remove(self._doors)
        del self.agent.family[self.member.number]
        self._empty(edit := self.edit())
        edit.set_ports({})
        return edit

    def _empty(self, edit: Edit) -> None:
        edit.remove_rules(list(self.member.memory.lives))
        for group in list(self.member.pipeline.groups):
            edit.set_group(group, None)
        for meter in list(self.member.pipeline.meters):
            edit.set_meter(meter, None)

    def follow_links(self) -> None:
        self.agent.configure(replace(self.member.settings, links_down=self.ports.links_down()))
        self.agent.tell_ports()

    def _tell_of_links(self) -> None:
        self.agent.tell_ports()
        self._on_news()

    def _switch_link(self, number: int, is_up: bool) -> None:
        """If Linux has the interface it alone knows, so that `mod-port` and `ip link set` can undo each other."""
        port, settings = self.member.ports[number], self.member.settings
        if port.kind in LINUX_TYPES:
            with suppress(P4vsError):  # it is in another namespace, so the setting stays ours
                set_link(port.name, "up" if is_up else "down")
                (self.ports.switched_off.discard if is_up else self.ports.switched_off.add)(port.name)
                config = settings.ports[number] & ~PortConfig.DOWN
                self.agent.configure(replace(settings, ports={**settings.ports, number: config}))
        self._on_news()

    def put_ports_in(self, row: BridgeRow, placed: Sequence[Placed], complaints: Complaints) -> Edit | None:
        """With their bonds and mirrors. None if nothing has changed."""
        edit, ports, links = self.edit(), {each.port.number: each.port for each in placed}, self.member.links
        if ports != self.member.ports:
            edit.set_ports(ports)
            edit.configure(replace(self.member.settings, links_down=self.ports.links_down()))
        self.row, given = row, complaints.mac(named("bridge", row.name), "hwaddr", row.other_config.get("hwaddr"))
        self.mac, rows = given or self._lowest_mac(placed), LinkRows(row, placed, self.ports, complaints)
        self.links.configure(rows.ports(int.from_bytes(self.mac)), list(rows.mirrors()), row.flood_vlans, edit)
        return edit if edit.changes_ports or self.member.links is not links else None

    def configure(self, row: BridgeRow, credentials: Credentials, complaints: Complaints) -> bool:
        """All but its ports. False if trying again may achieve more."""
        subject = named("bridge", row.name)
        for column, feature in _LACKING.items():
            if getattr(row, column):
                complaints.lack(subject, feature)
        self.agent.switch = replace(
            self.agent.switch,
            datapath_id=self._datapath_id(complaints),
            serial_number=row.other_config.get("dp-sn", "None"),
            description=row.other_config.get("dp-desc", "None"),
        )
        self._configure_learning(row, complaints)
        self.member.pipeline.table_names = {number: each.name for number, each in row.flow_tables.items() if each.name}
        asked = ((number, _limit(each, subject, complaints)) for number, each in row.flow_tables.items())
        if (limits := {number: limit for number, limit in asked if limit}) != self.member.memory.limits:
            (edit := self.edit()).limit_tables(limits)
            self.agent.switch.cache.commit(edit)
        listens = self.controllers.configure(row, self.agent.switch.datapath_id, credentials, complaints)
        self._follow_regime()
        return listens

    def _configure_learning(self, row: BridgeRow, complaints: Complaints) -> None:
        def number(key: str, usual: int, least: int, most: int) -> int:
            given = complaints.number(named("bridge", row.name), row.other_config, key)
            return usual if given is None else max(least, min(given, most))

        macs, forwards_reserved = self.member.memory.macs, is_true(row.other_config, "forward-bpdu")
        macs.size = number("mac-table-size", MAC_TABLE_SIZE, *_TABLE_SIZES)
        macs.ageing_seconds = number("mac-aging-time", MAC_AGEING_SECONDS, *_AGEING_SECONDS)
        if len(macs.ports) > macs.size:
            (edit := self.edit()).forget_addresses(self.member.ports)
            self.agent.switch.cache.commit(edit)
        self.agent.configure(replace(self.member.settings, forwards_reserved=forwards_reserved))

    def _lowest_mac(self, placed: Sequence[Placed]) -> bytes:
        """Of its devices. As in Open vSwitch, a locally administered one does not count."""
        outputs = {mirror.output_port.uuid for mirror in self.row.mirrors if mirror.output_port}
        ports = (each.port for each in placed if each.wanted.kind != INTERNAL and each.port_row.uuid not in outputs)
        macs = [mac for port in ports if not (mac := self.ports.mac_of(port).to_bytes(6))[0] & 3]
        return min(macs, default=local_mac(self.row.uuid.bytes))

    def _datapath_id(self, complaints: Complaints) -> int:
        if text := self.row.other_config.get("datapath-id"):
            if re.fullmatch("[0-9a-fA-F]{16}|0x[0-9a-fA-F]{1,16}", text) and int(text, 16):
                return int(text, 16)
            complaints.add(
                named("bridge", self.row.name), f"datapath-id={quoted(text)} is ignored; write 16 hex digits"
            )
        return int.from_bytes(self.mac)

    def _follow_regime(self) -> None:
        """As in Open vSwitch, the tables are emptied when that changes, and a bridge left to itself is a switch."""
        regime = "controllers" if self.controllers.has_any else self.row.fail_mode or "standalone"
        if regime != self._regime:
            self._regime = regime
            self._empty(edit := self.edit())
            if regime == "standalone":
                edit.add_rule(Rule(0, 0, 0, 0, (Output(NORMAL),)))
            self.agent.switch.cache.commit(edit)


def _limit(row: FlowTableRow, subject: str, complaints: Complaints) -> TableLimit | None:
    bits = 0
    for text in row.groups:
        try:
            subfield = parse_subfield(text)
            bits |= subfield.field.place(0, subfield.mask)[1]
        except P4vsError as error:
            complaints.add(subject, f"an eviction group is ignored: {error}")
    return None if row.flow_limit is None else TableLimit(row.flow_limit, row.overflow_policy == "evict", bits)

"""Applies a whole configuration to the live switch, on the controller's thread."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from hashlib import blake2b
from importlib.metadata import version
from math import inf
from pathlib import Path
from uuid import UUID

from p4vs._bridges import links, status
from p4vs._bridges.interfaces import INTERNAL, LINUX_TYPES
from p4vs._bridges.labels import Labels
from p4vs._bridges.layout import Layout, Placed, Planner
from p4vs._bridges.served import ServedBridge
from p4vs._bridges.tuning import Tuning
from p4vs._bridges.words import Complaints, named
from p4vs._cache.by_port import set_budgets
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import LOCAL
from p4vs._flow.words import quoted
from p4vs._learning.lessons import Heard
from p4vs._links.service import BridgeLinks
from p4vs._ovsdb.follower import Wish
from p4vs._ovsdb.host_network import set_link
from p4vs._ovsdb.rows import BridgeRow, Configuration, Status
from p4vs._switch.controller import Controller
from p4vs._switch.serving import Serving
from p4vs._tls import Credentials
from p4vs._translation.editing import Edit
from p4vs._translation.fabric import Fabric
from p4vs._tunnels.underlay import NO_UNDERLAY
from p4vs._underlay.service import UnderlayService

MOST_BRIDGES = 256


def _asks_the_same(one: Wish, other: Wish) -> bool:
    """As after a change to `external_ids`, which agents make all the time."""
    return one._replace(configuration=replace(one.configuration, next_cfg=other.configuration.next_cfg)) == other


class Switchboard:
    def __init__(self, controller: Controller, serving: Serving, folder: Path, credentials: Credentials) -> None:
        cache = self._cache = controller.cache
        assert isinstance(cache.translator, Fabric) and isinstance(cache.tunnels, UnderlayService)
        self.fabric, self.tunnels, self._controller = cache.translator, cache.tunnels, controller
        self._serving, self._folder, self._credentials = serving, folder, credentials
        self.bridges: dict[UUID, ServedBridge] = {}
        self.layout, self.complaints, self._labels = Layout(), Complaints(), Labels(controller)
        self._tuning = Tuning(cache, self.fabric)
        self._finds_underlay = cache.settings.underlay == NO_UNDERLAY
        self.on_news: Callable[[], None] = lambda: None  # for the database
        self._linked: dict[int, BridgeLinks] = {}  # those with timers, by the bridge's number
        cache.on_heard, serving.tend_links = self._hear, self._tend_links
        self._numbers_used = {0}
        self._link_settings: dict[tuple[int, str], str] = {}  # as last made, by label and name
        self._link_resets, self._had_link = Counter[int](), dict[int, bool]()  # by label
        self._in_force: Wish | None = None
        self._is_whole = False
        self._version = f"p4vs {version('p4vs')}"

    def bridge_named(self, name: str) -> ServedBridge:
        for bridge in self.bridges.values():
            if bridge.row.name == name:
                return bridge
        raise P4vsError(f"there is no bridge {quoted(name)}; `ofproto/list` names them")

    def apply(self, wish: Wish) -> Generator[None, None, bool]:
        """It pauses while the cache follows. False if trying again may achieve more."""
        if not (self._is_whole and self._in_force and _asks_the_same(wish, self._in_force)):
            self._is_whole = False  # until the end, since the target may fail
            self._is_whole = yield from self._change_to(wish)
        self._in_force = wish
        return self._is_whole

    def _change_to(self, wish: Wish) -> Generator[None, None, bool]:
        is_whole = self.start_applying(wish)
        if not self._cache.is_waiting:
            for wait in self._serving.agent.switch.barrier():
                yield None
                while callable(wait) and not wait():
                    yield None
        freed = []
        for label in self._labels.release():
            freed.append(label)
            yield None
        self._forget(freed)
        return is_whole

    def start_applying(self, wish: Wish) -> bool:
        configuration = wish.configuration
        self.complaints.start_over()
        self._labels.start_over()
        self._cache.set_clock(self._serving.agent.switch.clock())
        rows = list(self._usable(configuration))
        self._follow_bridges(rows)
        sockets = self._folder / configuration.other_config.get("vhost-sock-dir", "").replace("..", "").lstrip("/")
        planner = Planner(self._labels, self.complaints, wish.network, sockets)
        self.layout = planner.plan({uuid: each.numbering for uuid, each in self.bridges.items()}, rows, self.layout)
        self._serving.ports.refresh()
        changes_all = self._tuning.follow(configuration, self.complaints)
        if self._finds_underlay and (underlay := planner.find_underlay()) != self.tunnels.underlay:
            changes_all = True
            self.tunnels.move(underlay)
        self._put_ports_in(rows, changes_all)
        credentials, is_whole = self._credentials_of(configuration), not self.layout.may_improve
        for row in rows:
            bridge, placed = self.bridges[row.uuid], self._placed_in(row)
            in_linux = {each.row.name for each in placed if each.wanted.kind in LINUX_TYPES}
            bridge.ports.switched_off = in_linux & wish.network.links_down
            is_whole &= bridge.configure(row, credentials, self.complaints)
            for each in placed:
                self._set_up_link(bridge, each)
        self._serving.ports.refresh()
        self.follow_links()
        self._tuning.end_wait_if_asked(configuration)
        return is_whole

    def _placed_in(self, row: BridgeRow) -> list[Placed]:
        return [each for each in self.layout.of_bridge(row) if each.bridge is row]

    def _usable(self, configuration: Configuration) -> Iterator[BridgeRow]:
        count = 0
        for row in sorted(configuration.bridges, key=lambda row: (row.uuid not in self.bridges, row.name)):
            if "/" in row.name or not row.name:
                self.complaints.add(named("bridge", row.name), "its name is that of a socket, so it cannot have a /")
            elif row.datapath_type not in ("", *status.DATAPATH_TYPES):
                self.complaints.add(named("bridge", row.name), "write netdev or nothing as its datapath_type")
            elif (count := count + 1) > MOST_BRIDGES:
                self.complaints.add(named("bridge", row.name), f"there can be {MOST_BRIDGES}; remove another")
            else:
                yield row

    def _follow_bridges(self, rows: list[BridgeRow]) -> None:
        for uuid in self.bridges.keys() - {row.uuid for row in rows}:
            bridge = self.bridges.pop(uuid)
            edit = bridge.close()
            self.fabric.remove_member(bridge.member)
            self._cache.commit(edit)
        for row in rows:
            if row.uuid not in self.bridges:
                member = self.fabric.add_member(self._new_number(row.uuid), row.name)
                self.bridges[row.uuid] = ServedBridge(member, row, self._serving, self._folder, lambda: self.on_news())

    def _new_number(self, uuid: UUID) -> int:
        """It follows from the row, so that the next controller makes the same recirculation ids."""
        number = int.from_bytes(blake2b(uuid.bytes, digest_size=4).digest())
        while number in self._numbers_used:
            number = (number + 1) % (1 << 32)
        self._numbers_used.add(number)
        return number

    def _put_ports_in(self, rows: list[BridgeRow], changes_all: bool) -> None:
        """No edit is committed until all are made, since a port may have moved from one bridge to another."""
        made = (self.bridges[row.uuid].put_ports_in(row, self._placed_in(row), self.complaints) for row in rows)
        edits = list(filter(None, made))
        self._linked = {each.member.number: each.links for each in self.bridges.values() if each.links.ports}
        if changes_all and not any(edit.changes_ports for edit in edits):
            edits.append(Edit(self.fabric, self._cache.now))
            edits[-1].set_ports(self.fabric.ports)
        for edit in edits:
            self._cache.commit(edit)
        if edits:
            set_budgets(self._cache, self._controller.connections, self._cache.admission.budgets)

    def _credentials_of(self, configuration: Configuration) -> Credentials:
        ssl = configuration.ssl
        return Credentials(*map(Path, (ssl.private_key, ssl.certificate, ssl.ca_cert))) if ssl else self._credentials

    def _set_up_link(self, bridge: ServedBridge, placed: Placed) -> None:
        """Once for each value, so that the user can still change it by other means."""
        row, kind, subject = placed.row, placed.wanted.kind, named("interface", placed.row.name)
        mac = bridge.mac if placed.port.number == LOCAL else self.complaints.mac(subject, "mac", row.mac)
        wanted = {"address": kind == INTERNAL and mac and mac.hex(":"), "mtu": row.mtu_request}
        for setting, value in wanted.items() if kind in LINUX_TYPES else ():
            if value and self._link_settings.get((placed.port.label, setting)) != str(value):
                try:
                    set_link(row.name, setting, str(value))
                    self._link_settings[placed.port.label, setting] = str(value)
                except P4vsError as error:
                    self.complaints.add(subject, f"cannot set its {setting} to {value}: {error}")

    def _forget(self, labels: list[int]) -> None:
        """So that the next port with one of these starts afresh."""
        if not labels:
            return
        self._link_settings = {key: value for key, value in self._link_settings.items() if key[0] not in labels}
        for label in labels:
            self._had_link.pop(label, None)
            del self._link_resets[label]
            self.fabric.memory.forget_port(label)
        self._cache.admission.budgets = self._cache.admission.budgets.without(labels)
        self._serving.ports.refresh()

    def follow_links(self) -> None:
        for bridge in self.bridges.values():
            bridge.follow_links()
            for port in bridge.member.ports.values():
                has_link = bridge.ports.has_link(port)
                self._link_resets[port.label] += self._had_link.get(port.label, has_link) != has_link
                self._had_link[port.label] = has_link
        self.on_news()

    def _hear(self, heard: Heard, frame: bytes) -> None:
        if heard.bridge in self._linked:
            self._linked[heard.bridge].hear(heard, frame, self._cache.now)

    def _tend_links(self, now: float) -> float:
        return min([each.tend(now) for each in self._linked.values()], default=inf) - now

    def status(self, with_statistics: bool) -> Generator[None, None, Status]:
        if not self._in_force:
            return {}
        has_mirrors = any(each.member.links.mirrors for each in self.bridges.values())
        if with_statistics and (has_mirrors or any(not each.wanted.device for each in self.layout.placed.values())):
            yield from self._cache.counters.read_all()  # mirrors, and tunnel and patch ports, are counted by megaflow
        configuration, network = self._in_force
        counts, devices = self._serving.ports.counts() if with_statistics else {}, self._serving.ports.bound
        rows = status.of_switch(configuration, self._version) | status.of_unopened(self.layout)
        for uuid, bridge in self.bridges.items():
            rows[uuid] = {"datapath_id": f"{bridge.agent.switch.datapath_id:016x}", "datapath_version": self._version}
            rows |= bridge.controllers.status(bridge.agent.switch.clock())
            rows |= links.mirror_status(bridge.links) if with_statistics else {}
        for uuid, placed in self.layout.placed.items():
            label = placed.port.label
            row = rows[uuid] = status.of_interface(
                self.bridges[placed.bridge.uuid], placed, devices.get(label), network
            )
            row["link_resets"] = self._link_resets[label]
            row["status"] = status.of_tunnel(self.layout.underlay_link, network) if placed.port.tunnel else {}
            links.add_status(rows, self.bridges[placed.bridge.uuid].links, placed)
            if label in counts:
                row["statistics"] = status.statistics_of(counts[label])
        return rows

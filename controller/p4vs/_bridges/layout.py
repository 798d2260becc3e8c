"""Works out the ports of every bridge, and opens their devices."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import UUID

from p4vs._bridges import underlay
from p4vs._bridges.interfaces import INTERNAL, PATCH, Wanted, note_lacks, policers_of, wanted_by
from p4vs._bridges.labels import Labels
from p4vs._bridges.numbering import Numbering
from p4vs._bridges.queues import queue_devices
from p4vs._bridges.words import Complaints, named
from p4vs._errors import P4vsError
from p4vs._ovsdb.host_network import HostNetwork
from p4vs._ovsdb.rows import BridgeRow, InterfaceRow, PortRow
from p4vs._rules.port_settings import SETTINGS, read_settings
from p4vs._rules.ports import Port, Queue
from p4vs._tunnels.arrivals import Receiver
from p4vs._tunnels.ports import TunnelPort
from p4vs._tunnels.slots import Address
from p4vs._tunnels.underlay import NO_UNDERLAY, Underlay


@dataclass
class Placed:
    """An interface that is in its bridge."""

    bridge: BridgeRow
    port_row: PortRow
    row: InterfaceRow
    wanted: Wanted
    port: Port


@dataclass
class Layout:
    placed: dict[UUID, Placed] = field(default_factory=dict)
    errors: dict[UUID, str] = field(default_factory=dict)  # of the other interfaces
    underlay_link: str | None = None
    may_improve: bool = False  # a device could not be opened, and perhaps can be later

    def of_bridge(self, bridge: BridgeRow) -> list[Placed]:
        return [self.placed[row.uuid] for _, row in bridge.interfaces if row.uuid in self.placed]

    @property
    def tunnels(self) -> list[TunnelPort]:
        return [each.wanted.tunnel for each in self.placed.values() if each.wanted.tunnel]


def _switching(port: PortRow, complaints: Complaints) -> dict[str, object]:
    columns = {"vlan_mode": port.vlan_mode, "tag": port.tag, "protected": str(port.protected).lower()}
    words = {key: str(value) for key, value in columns.items() if value is not None}
    words |= {"trunks": ",".join(map(str, port.trunks)), "cvlans": ",".join(map(str, port.cvlans))}
    for key in ("priority-tags", "qinq-ethtype"):
        try:
            if key in port.other_config:
                SETTINGS[key][1](port.other_config[key])
                words[key] = port.other_config[key]
        except P4vsError as error:
            complaints.add(named("port", port.name), f"{key} is ignored: {error}")
    return read_settings(words)


class Planner:
    def __init__(self, labels: Labels, complaints: Complaints, network: HostNetwork, sockets: Path) -> None:
        self._labels, self._complaints, self._network, self._sockets = labels, complaints, network, sockets
        self._layout = Layout()

    def _refuse(self, row: InterfaceRow, error: P4vsError) -> None:
        self._layout.errors[row.uuid] = str(error)
        self._complaints.add(named("interface", row.name), error)

    def _wishes(self, bridges: list[BridgeRow]) -> Iterator[tuple[BridgeRow, PortRow, InterfaceRow, Wanted]]:
        for bridge in bridges:
            for port, row in bridge.interfaces:
                note_lacks(row, self._complaints)
                try:
                    yield bridge, port, row, wanted_by(row, row.name == bridge.name, self._network, self._sockets)
                except P4vsError as error:
                    self._refuse(row, error)

    def plan(self, numberings: Mapping[UUID, Numbering], bridges: list[BridgeRow], before: Layout) -> Layout:
        """Where two interfaces clash, the one that was there `before` stays."""
        wishes = sorted(self._wishes(bridges), key=lambda each: not _is_as_before(each[2], each[3], before))
        self._labels.keep(wanted.device for *_, wanted in wishes)
        owners, receiver = dict[str, str](), Receiver({}, {})
        for bridge, port_row, row, wanted in wishes:
            if row.uuid in self._layout.placed:
                self._complaints.add(named("interface", row.name), "it is in two ports, and stays in the first")
                continue
            try:
                label = self._label(row, wanted, owners, receiver)
            except P4vsError as error:
                self._refuse(row, error)
                self._layout.may_improve |= bool(wanted.device)
                continue
            settings = _switching(port_row, self._complaints)
            port = Port(0, row.name, wanted.kind, tunnel=wanted.tunnel, label=label, **settings)  # type: ignore[arg-type]
            port = replace(port, policers=policers_of(row), queues=self._queues(port_row, wanted, label))
            self._layout.placed[row.uuid] = Placed(bridge, port_row, row, wanted, port)
        for bridge in bridges:
            own = [each for each in self._layout.of_bridge(bridge) if each.bridge is bridge]
            numbers = numberings[bridge.uuid].assign([each.row for each in own], self._layout.errors)
            for each in own:
                each.port = replace(each.port, number=numbers[each.row.uuid])
        self._join_patches()
        return self._layout

    def _label(self, row: InterfaceRow, wanted: Wanted, owners: dict[str, str], receiver: Receiver) -> int:
        if not wanted.device:
            label = self._labels.of_virtual(row.uuid)
            if wanted.tunnel:
                receiver.admit(label, wanted.tunnel, row.name)
            return label
        if (owner := owners.setdefault(wanted.device, row.name)) != row.name:
            raise P4vsError(f"{named('interface', owner)} has that device already; give each its own")
        return self._labels.of_device(wanted.device, rivals=lambda device: not device.startswith("queue:"))

    def _queues(self, port: PortRow, wanted: Wanted, label: int) -> dict[int, Queue]:
        if not port.qos or wanted.kind == PATCH:
            return {}
        labels, devices = {}, dict(queue_devices(port, label, self._complaints) if wanted.device else ())
        self._labels.keep(devices.values())
        for number, device in devices.items():
            try:
                labels[number] = self._labels.of_device(device, rivals=lambda each: each.startswith(f"queue:{label},"))
            except P4vsError as error:
                self._complaints.add(named("port", port.name), f"queue {number} is left out: {error}")
        marks = {} if wanted.tunnel else {number: queue.dscp for number, queue in port.qos.queues.items()}
        return {number: Queue(labels.get(number, 0), marks.get(number)) for number in labels.keys() | marks.keys()}

    def _join_patches(self) -> None:
        patches = {each.row.name: each for each in self._layout.placed.values() if each.wanted.kind == PATCH}
        for name, each in patches.items():
            other = patches.get(each.wanted.peer)
            each.port = replace(each.port, peer=other.port.label if other and other.wanted.peer == name else 0)

    def find_underlay(self) -> Underlay:
        layout = self._layout
        internal = {each.row.name: each for each in layout.placed.values() if each.wanted.kind == INTERNAL}
        name = layout.underlay_link = underlay.choose_link(layout.tunnels, internal, self._network)
        for each in layout.placed.values():
            tunnel = each.wanted.tunnel
            if tunnel and (not name or (isinstance(tunnel.remote, Address) and not self._leaves_by(tunnel, name))):
                where = named("interface", name) + ", which has the other tunnels" if name else "an internal port"
                self._complaints.add(named("interface", each.row.name), f"the host has no route for it by {where}")
        if not name:
            return NO_UNDERLAY
        self._labels.loop_the_underlay()
        found = underlay.underlay_on(name, self._network)
        internal[name].port = replace(internal[name].port, host=underlay.tunnel_host(found, layout.tunnels))
        return found

    def _leaves_by(self, tunnel: TunnelPort, name: str) -> bool:
        return underlay.link_of(tunnel, self._network) == name


def _is_as_before(row: InterfaceRow, wanted: Wanted, before: Layout) -> bool:
    return row.uuid in before.placed and before.placed[row.uuid].wanted == wanted

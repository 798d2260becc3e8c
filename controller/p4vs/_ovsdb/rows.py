"""The rows that the switch reads, as values. Each field is a column of ovs-vswitchd.conf.db(5), under its name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from uuid import UUID

Words = Mapping[str, str]


@dataclass(frozen=True)
class Row:
    uuid: UUID


@dataclass(frozen=True)
class InterfaceRow(Row):
    name: str
    type: str
    options: Words
    other_config: Words
    ofport_request: int | None
    mac: str | None
    mtu_request: int | None
    ingress_policing_rate: int
    ingress_policing_burst: int
    ingress_policing_kpkts_rate: int
    ingress_policing_kpkts_burst: int
    bfd: Words
    lldp: Words
    cfm_mpid: int | None
    ofport: int | None = field(compare=False)  # what we, or the switch before us, wrote


@dataclass(frozen=True)
class QueueRow(Row):
    dscp: int | None
    other_config: Words


@dataclass(frozen=True)
class QosRow(Row):
    type: str
    queues: Mapping[int, QueueRow]
    other_config: Words


@dataclass(frozen=True)
class PortRow(Row):
    name: str
    interfaces: tuple[InterfaceRow, ...]
    vlan_mode: str | None
    tag: int | None
    trunks: tuple[int, ...]
    cvlans: tuple[int, ...]
    protected: bool
    mac: str | None
    qos: QosRow | None
    bond_mode: str | None
    bond_updelay: int
    bond_downdelay: int
    lacp: str | None
    other_config: Words
    bond_active_slave: str | None = field(compare=False)  # what we, or the switch before us, wrote


@dataclass(frozen=True)
class MirrorRow(Row):
    name: str
    select_all: bool
    select_src_port: tuple[PortRow, ...]
    select_dst_port: tuple[PortRow, ...]
    select_vlan: tuple[int, ...]
    output_port: PortRow | None
    output_vlan: int | None
    snaplen: int | None


@dataclass(frozen=True)
class ControllerRow(Row):
    target: str
    max_backoff: int | None
    inactivity_probe: int | None
    controller_rate_limit: int | None


@dataclass(frozen=True)
class FlowTableRow(Row):
    name: str | None
    flow_limit: int | None
    overflow_policy: str | None
    groups: tuple[str, ...]


@dataclass(frozen=True)
class ExporterRow(Row):
    targets: tuple[str, ...]


@dataclass(frozen=True)
class BridgeRow(Row):
    name: str
    datapath_type: str
    ports: tuple[PortRow, ...]
    mirrors: tuple[MirrorRow, ...]
    controller: tuple[ControllerRow, ...]
    fail_mode: str | None
    protocols: tuple[str, ...]
    flow_tables: Mapping[int, FlowTableRow]
    flood_vlans: tuple[int, ...]
    other_config: Words
    stp_enable: bool
    rstp_enable: bool
    mcast_snooping_enable: bool
    netflow: ExporterRow | None
    sflow: ExporterRow | None
    ipfix: ExporterRow | None

    @property
    def interfaces(self) -> list[tuple[PortRow, InterfaceRow]]:
        return sorted(((port, each) for port in self.ports for each in port.interfaces), key=lambda pair: pair[1].name)


@dataclass(frozen=True)
class SslRow(Row):
    private_key: str
    certificate: str
    ca_cert: str


@dataclass(frozen=True)
class ZoneRow(Row):
    external_ids: Words


@dataclass(frozen=True)
class DatapathRow(Row):
    ct_zones: Mapping[int, ZoneRow]


@dataclass(frozen=True)
class Configuration(Row):
    next_cfg: int
    bridges: tuple[BridgeRow, ...]
    datapaths: Mapping[str, DatapathRow]
    ssl: SslRow | None
    other_config: Words


ROOT_TABLE = "Open_vSwitch"
ROW_CLASSES: dict[str, type[Row]] = {
    ROOT_TABLE: Configuration,
    "Bridge": BridgeRow,
    "Port": PortRow,
    "Interface": InterfaceRow,
    "QoS": QosRow,
    "Queue": QueueRow,
    "Mirror": MirrorRow,
    "Controller": ControllerRow,
    "Flow_Table": FlowTableRow,
    "SSL": SslRow,
    "Datapath": DatapathRow,
    "CT_Zone": ZoneRow,
    **dict.fromkeys(("NetFlow", "sFlow", "IPFIX"), ExporterRow),
}
# The columns that the switch writes.
STATUS_COLUMNS = {
    ROOT_TABLE: ("cur_cfg", "datapath_types", "iface_types", "dpdk_initialized"),
    "Bridge": ("datapath_id", "datapath_version"),
    "Port": ("bond_active_slave",),
    "Interface": (
        *("ofport", "error", "admin_state", "link_state", "link_resets", "mac_in_use", "mtu", "ifindex"),
        *("status", "statistics", "bfd_status", "lacp_current"),
    ),
    "Mirror": ("statistics",),
    "Controller": ("is_connected", "role", "status"),
    "Datapath": ("capabilities", "datapath_version"),
}

Status = dict[UUID, dict[str, object]]  # by row, then by column. None empties an optional one.

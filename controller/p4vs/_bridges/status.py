"""What the switch says of itself in the database."""

from collections.abc import Mapping

from p4vs._bridges.interfaces import LINUX_TYPES, TYPES
from p4vs._bridges.layout import Layout, Placed
from p4vs._bridges.served import ServedBridge
from p4vs._ovsdb.host_network import HostNetwork
from p4vs._ovsdb.rows import Configuration, Status
from p4vs._p4runtime.runtime_statistics import PortStatistics
from p4vs._translation.settings import PortConfig
from p4vs._wire.ports import PortCounts

DATAPATH_TYPES = ("netdev", "system")  # both mean ours
_HAS = (
    *("recirc", "masked_set_action", "tnl_push_pop", "trunc", "nd_ext", "clone", "check_pkt_len"),
    *("explicit_drop_action", "ct_state", "ct_state_nat", "ct_zone", "ct_mark", "ct_label", "ct_clear"),
    *("ct_orig_tuple", "ct_orig_tuple6", "ct_zero_snat", "ct_flush"),
)
_LACKS = ("ufid", "lb_output_action", "ct_eventmask", "ct_timeout", "add_mpls")
_CAPABILITIES = {
    **dict.fromkeys(_HAS, "true"),
    **dict.fromkeys(_LACKS, "false"),
    "max_vlan_headers": "2",
    "max_mpls_depth": "3",
    "max_hash_alg": "1",
    "sample_nesting": "0",
}
_UNOPENED: dict[str, object] = {
    **dict.fromkeys(("admin_state", "link_state", "link_resets", "mac_in_use", "mtu", "ifindex")),
    "ofport": -1,
    "status": {},
    "statistics": {},
}
_COUNTED = PortCounts._fields[:-1]


def _up_or_down(is_up: bool) -> str:
    return "up" if is_up else "down"


def of_switch(configuration: Configuration, version: str) -> Status:
    root = {"datapath_types": list(DATAPATH_TYPES), "iface_types": list(TYPES), "dpdk_initialized": True}
    status: Status = {configuration.uuid: {"cur_cfg": configuration.next_cfg, **root}}
    for datapath in configuration.datapaths.values():
        status[datapath.uuid] = {"capabilities": _CAPABILITIES, "datapath_version": version}
    return status


def of_unopened(layout: Layout) -> Status:
    return {uuid: {**_UNOPENED, "error": error} for uuid, error in layout.errors.items()}


def of_interface(
    bridge: ServedBridge, placed: Placed, device: PortStatistics | None, network: HostNetwork
) -> dict[str, object]:
    port = placed.port
    link = network.links.get(port.name) if placed.wanted.kind in LINUX_TYPES else None
    return {
        "ofport": port.number,
        "error": f"No usable peer '{placed.wanted.peer}' exists" if port.peer == 0 else None,
        "admin_state": _up_or_down(not bridge.ports.config_of(port) & PortConfig.DOWN),
        "link_state": _up_or_down(bridge.ports.has_link(port)),
        "mac_in_use": bridge.ports.mac_of(port).to_bytes(6).hex(":"),
        "mtu": link.mtu if link else (device and device.mtu) or None,
        "ifindex": device.ifindex if device else 0,
    }


def of_tunnel(egress: str | None, network: HostNetwork) -> Mapping[str, str]:
    if not egress or egress not in network.links:
        return {}
    return {"tunnel_egress_iface": egress, "tunnel_egress_iface_carrier": _up_or_down(network.links[egress].is_up)}


def statistics_of(counts: PortCounts) -> dict[str, int]:
    return {name: getattr(counts, name) for name in _COUNTED}

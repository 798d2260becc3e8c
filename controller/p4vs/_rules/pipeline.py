"""Everything that a RULES argument gives: rules, ports, groups, meters and names."""

from dataclasses import dataclass, field
from functools import cached_property

from p4vs._errors import Problem
from p4vs._flow.port_numbers import parse_port
from p4vs._rules.groups import Group
from p4vs._rules.meters import Meter
from p4vs._rules.ports import Port
from p4vs._rules.rule import Rule
from p4vs._rules.tunnel_options import TunnelOption
from p4vs._tunnels.ports import TunnelPort


@dataclass
class Pipeline:
    rules: list[Rule]  # in the order of loading, which settles ties between equal priorities
    ports: dict[int, Port]
    declared_ports: bool = False  # a ports file was read
    warnings: list[Problem] = field(default_factory=list)
    groups: dict[int, Group] = field(default_factory=dict)
    meters: dict[int, Meter] = field(default_factory=dict)
    tlv_map: dict[int, TunnelOption] = field(default_factory=dict)  # by the N of tun_metadataN
    table_names: dict[int, str] = field(default_factory=dict)
    vlan_limit: int = 1  # how many tags are parsed
    tlv_maps: dict[int, dict[int, TunnelOption]] = field(default_factory=dict)  # of tunnel ports that have their own

    @cached_property
    def port_names(self) -> dict[str, int]:
        return {port.name: number for number, port in self.ports.items()}

    @cached_property
    def tunnels(self) -> dict[int, TunnelPort]:
        return {number: port.tunnel for number, port in self.ports.items() if port.tunnel}

    def port_number(self, text: str) -> int:
        """The port that a number or a name stands for. A number need not be one of `ports`."""
        return parse_port(text, self.port_names)

"""Everything that a RULES argument gives: rules and ports."""

from dataclasses import dataclass, field
from functools import cached_property

from p4vs._flow.port_numbers import parse_port
from p4vs._rules.ports import Port
from p4vs._rules.rule import Rule


@dataclass
class Pipeline:
    rules: list[Rule]  # in the order of loading, which settles ties between equal priorities
    ports: dict[int, Port]
    declared_ports: bool = False  # a ports file was read
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def port_names(self) -> dict[str, int]:
        return {port.name: number for number, port in self.ports.items()}

    def port_number(self, text: str) -> int:
        """The port that a number or a name stands for. A number need not be one of `ports`."""
        return parse_port(text, self.port_names)

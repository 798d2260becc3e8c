"""The actions. Each prints as it was spelled, since `ovs-ofctl diff-flows` tells spellings apart."""

from dataclasses import dataclass

from p4vs._flow import fields as f
from p4vs._flow import port_numbers
from p4vs._flow.field_names import Subfield
from p4vs._flow.forms import HEX
from p4vs._flow.match_text import format_field_value
from p4vs._flow.port_numbers import format_port


class Action:
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Output(Action):
    port: int

    def __str__(self) -> str:
        return f"output:{self.port}" if self.port < port_numbers.UNSET else format_port(self.port)


@dataclass(frozen=True, slots=True)
class OutputToField(Action):
    source: Subfield

    def __str__(self) -> str:
        return f"output:{self.source}"


@dataclass(frozen=True, slots=True)
class GotoTable(Action):
    table: int

    def __str__(self) -> str:
        return f"goto_table:{self.table}"


@dataclass(frozen=True, slots=True)
class Resubmit(Action):
    port: int | None  # None: the flow's own
    table: int | None  # None: the rule's own

    def __str__(self) -> str:
        port = "" if self.port is None else format_port(self.port)
        return f"resubmit:{port}" if self.table is None else f"resubmit({port},{self.table})"


@dataclass(frozen=True, slots=True)
class WriteMetadata(Action):
    value: int
    mask: int

    def __str__(self) -> str:
        return f"write_metadata:{HEX.format(self.value, self.mask, 64)}"


@dataclass(frozen=True, slots=True)
class SetField(Action):
    field: f.Field
    value: int
    mask: int

    def __str__(self) -> str:
        text = self.field.form.format(self.value, self.mask, self.field.text_width)
        return f"set_field:{text}->{self.field.name}"


@dataclass(frozen=True, slots=True)
class Load(Action):
    value: int
    destination: Subfield

    def __str__(self) -> str:
        return f"load:{HEX.format_value(self.value)}->{self.destination}"


@dataclass(frozen=True, slots=True)
class Move(Action):
    source: Subfield
    destination: Subfield

    def __str__(self) -> str:
        return f"move:{self.source}->{self.destination}"


@dataclass(frozen=True, slots=True)
class Modify(Action):
    """One of OpenFlow 1.0's `mod_*` actions. It does nothing to a packet that lacks the field."""

    name: str
    field: f.Field
    value: int

    def __str__(self) -> str:
        return f"{self.name}:{format_field_value(self.field, self.value, self.field.stored)}"


@dataclass(frozen=True, slots=True)
class ModifyPort(Modify):
    """`mod_tp_src` or `mod_tp_dst`: any protocol's port, or ICMP's type or code."""


@dataclass(frozen=True, slots=True)
class ModifyVlan(Modify):
    """Sets the VLAN id or priority, and tags a frame that has no tag."""


@dataclass(frozen=True, slots=True)
class PushVlan(Action):
    tpid: int

    def __str__(self) -> str:
        return f"push_vlan:{self.tpid:#06x}"


@dataclass(frozen=True, slots=True)
class PopVlan(Action):
    name: str = "pop_vlan"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class DecTtl(Action):
    controller_ids: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"dec_ttl({','.join(map(str, self.controller_ids))})" if self.controller_ids else "dec_ttl"


@dataclass(frozen=True, slots=True)
class Note(Action):
    data: bytes

    def __str__(self) -> str:
        return f"note:{self.data.hex('.')}"


@dataclass(frozen=True, slots=True)
class Exit(Action):
    def __str__(self) -> str:
        return "exit"

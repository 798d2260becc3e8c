"""Actions that change a packet's headers or its metadata."""

from p4vs._flow import fields as f
from p4vs._flow.field_names import Subfield
from p4vs._flow.forms import HEX
from p4vs._flow.match_text import format_field_value
from p4vs._rules.actions.base import Action, Bare, record


@record
class WriteMetadata(Action):
    value: int
    mask: int

    def __str__(self) -> str:
        return f"write_metadata:{HEX.format(self.value, self.mask, 64)}"


@record
class SetField(Action):
    field: f.Field
    value: int
    mask: int

    def __str__(self) -> str:
        text = self.field.form.format(self.value, self.mask, self.field.text_width)
        return f"set_field:{text}->{self.field.name}"


@record
class Load(Action):
    value: int
    destination: Subfield

    def __str__(self) -> str:
        return f"load:{HEX.format_value(self.value)}->{self.destination}"


@record
class Move(Action):
    source: Subfield
    destination: Subfield

    def __str__(self) -> str:
        return f"move:{self.source}->{self.destination}"


@record
class Modify(Action):
    """One of the `mod_*` and `set_mpls_*` actions. It does nothing to a packet that lacks the field."""

    name: str
    field: f.Field
    value: int

    def __str__(self) -> str:
        return f"{self.name}:{format_field_value(self.field, self.value, self.field.stored)}"


class ModifyPort(Modify):
    """`mod_tp_src` or `mod_tp_dst`: any protocol's port, or ICMP's type or code."""


class ModifyVlan(Modify):
    """Sets the VLAN id or priority, and tags a frame that has no tag."""


@record
class PushVlan(Action):
    tpid: int

    def __str__(self) -> str:
        return f"push_vlan:{self.tpid:#06x}"


@record
class PopVlan(Action):
    name: str = "pop_vlan"

    def __str__(self) -> str:
        return self.name


@record
class DecTtl(Action):
    controller_ids: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"dec_ttl({','.join(map(str, self.controller_ids))})" if self.controller_ids else "dec_ttl"


@record
class PushMpls(Action):
    eth_type: int

    def __str__(self) -> str:
        return f"push_mpls:{self.eth_type:#06x}"


@record
class PopMpls(Action):
    eth_type: int

    def __str__(self) -> str:
        return f"pop_mpls:{self.eth_type:#06x}"


class DecMplsTtl(Bare):
    word = "dec_mpls_ttl"


@record
class SetTunnel(Action):
    tunnel_id: int
    name: str = "set_tunnel"

    def __str__(self) -> str:
        return f"{self.name}:{HEX.format_value(self.tunnel_id)}"


@record
class Push(Action):
    source: Subfield

    def __str__(self) -> str:
        return f"push:{self.source}"


@record
class Pop(Action):
    destination: Subfield

    def __str__(self) -> str:
        return f"pop:{self.destination}"


@record
class DeleteField(Action):
    field: f.Field  # a tun_metadata

    def __str__(self) -> str:
        return f"delete_field:{self.field.name}"


@record
class CheckPktLarger(Action):
    length: int
    destination: Subfield  # one bit

    def __str__(self) -> str:
        return f"check_pkt_larger({self.length})->{self.destination}"

"""Finds a field, or some bits of one, by the name that a rule gives."""

import re
from dataclasses import dataclass

from p4vs._errors import P4vsError
from p4vs._flow.fields import FIELDS_BY_NAME, FIELDS_BY_WIRE_NAME, Field
from p4vs._flow.forms import ones
from p4vs._flow.words import quoted, unknown, unsupported

# Open vSwitch 3.1 has these fields and the field table does not.
_NOT_YET = re.compile(
    r"""(nxm_nx_|nxm_of_|oxm_of_|nxoxm_et_|nxoxm_|onfoxm_et_|ericoxm_of_)?(
        dp_hash | recirc_id | packet_type | conj_id | actset_output | skb_priority | pkt_mark | tunnel_id
      | tun_(id|(ipv[46]_)?(src|dst)|flags|ttl|tos|gbp_(id|flags)|metadata([1-5]?[0-9]|6[0-3]))
      | (tun_)?(erspan_(idx|ver|dir|hwid)|gtpu_(flags|msgtype))
      | ct_(state|zone|mark|label|nw_proto|(nw|ipv6|tp)_(src|dst))
      | mpls_(label|tc|bos|ttl)
      | (ipv6_|icmpv6_)?nd_(target|sll|tll|reserved|options_type)
      | nsh_(flags|mdtype|np|spi|si|ttl|c[1-4]) | nsp | nsi | nshc[1-4]
    )""",
    re.VERBOSE,
)
_SUBFIELD = re.compile(r"(\w+)(?:\[(?:([0-9]{1,4})(?:\.\.([0-9]{1,4}))?)?\])?")


@dataclass(frozen=True, slots=True)
class Subfield:
    field: Field
    start: int
    width: int

    @property
    def mask(self) -> int:
        """Its bits within the field."""
        return ones(self.width) << self.start

    def __str__(self) -> str:
        name = (*self.field.wire_names, self.field.name)[0]
        if self.width == self.field.width:
            return f"{name}[]"
        return f"{name}[{self.start}]" if self.width == 1 else f"{name}[{self.start}..{self.start + self.width - 1}]"


def is_field_name(name: str) -> bool:
    """Whether Open vSwitch has a field of this name, supported here or not."""
    return (
        name.lower() in FIELDS_BY_NAME or name.upper() in FIELDS_BY_WIRE_NAME or bool(_NOT_YET.fullmatch(name.lower()))
    )


def find_field(name: str, other_words: tuple[str, ...] = ()) -> Field:
    """`other_words` are what else could stand in this place, for a misspelling's sake."""
    if _NOT_YET.fullmatch(name.lower()):
        raise unsupported("field", name)
    if field := FIELDS_BY_NAME.get(name.lower()):
        return field
    if field := FIELDS_BY_WIRE_NAME.get(name.upper()):
        raise P4vsError(f"{quoted(name)} only names a subfield; write {field.name} here")
    raise unknown("field", name, (*FIELDS_BY_NAME, *other_words), "docs/rules.md lists the fields")


def parse_subfield(text: str) -> Subfield:
    found = _SUBFIELD.fullmatch(text)
    if not found:
        raise P4vsError(f"{quoted(text)} is not a subfield; write one like reg0[], reg0[3] or reg0[0..15]")
    name, first, last = found.groups()
    if _NOT_YET.fullmatch(name.lower()):
        raise unsupported("field", name)
    field = FIELDS_BY_WIRE_NAME.get(name.upper()) or find_field(name, tuple(FIELDS_BY_WIRE_NAME))
    start, end = (int(first), int(last or first)) if first else (0, field.width - 1)
    if not start <= end < field.width:
        raise P4vsError(f"{quoted(text)} is out of range; {name} has bits 0..{field.width - 1}, lowest first")
    return Subfield(field, start, end - start + 1)

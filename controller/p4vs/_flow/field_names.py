"""Finds a field, or some bits of one, by the name that a rule gives."""

import re
from dataclasses import dataclass
from functools import lru_cache

from p4vs._errors import P4vsError
from p4vs._flow.fields import FIELDS_BY_NAME, FIELDS_BY_WIRE_NAME, Field
from p4vs._flow.forms import ones
from p4vs._flow.words import quoted, unknown, unsupported

# The fields of Open vSwitch 3.1 that the field table leaves out.
REFUSED_FIELDS = (
    *(f"nsh_{name}" for name in ("flags", "ttl", "mdtype", "np", "spi", "si", "c1", "c2", "c3", "c4")),
    *(f"tun_erspan_{name}" for name in ("idx", "ver", "dir", "hwid")),
    *(f"tun_gtpu_{name}" for name in ("flags", "msgtype")),
)
_REFUSED_SPELLING = r"(nxoxm_(et_)?|tun_)?(nsh_|erspan_|gtpu_)\w+|nsp|nsi|nshc[1-4]"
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
    return name.lower() in FIELDS_BY_NAME or name.upper() in FIELDS_BY_WIRE_NAME


def find_field(name: str, other_words: tuple[str, ...] = ()) -> Field:
    """`other_words` are what else could stand in this place, for a misspelling's sake."""
    if field := FIELDS_BY_NAME.get(name.lower()) or FIELDS_BY_WIRE_NAME.get(name.upper()):
        return field
    if re.fullmatch(_REFUSED_SPELLING, name.lower()):
        raise unsupported("field", name)
    choices = (*FIELDS_BY_NAME, *FIELDS_BY_WIRE_NAME, *other_words)
    raise unknown("field", name, choices, "docs/support.md lists the fields")


@lru_cache(maxsize=4096)
def parse_subfield(text: str) -> Subfield:
    found = _SUBFIELD.fullmatch(text)
    if not found:
        raise P4vsError(f"{quoted(text)} is not a subfield; write one like reg0[], reg0[3] or reg0[0..15]").within(text)
    name, first, last = found.groups()
    field = find_field(name)
    start, end = (int(first), int(last or first)) if first else (0, field.width - 1)
    if not start <= end < field.width:
        advice = f"{name} has bits 0..{field.width - 1}, lowest first"
        raise P4vsError(f"{quoted(text)} is out of range; {advice}").within(text)
    return Subfield(field, start, end - start + 1)

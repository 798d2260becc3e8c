"""The map from Geneve options to the tun_metadata fields, and its text."""

import re
from typing import NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow.field_names import find_field
from p4vs._flow.words import quoted
from p4vs._rules.tokens import number

_LONGEST_OPTION = 124
_MOST_BYTES = 256  # of all options together
_MAPPING = r"(?i),?\{class=(\w+),type=(\w+),len=(\w+)\}->(\w+),?"


class TunnelOption(NamedTuple):
    option_class: int
    type: int
    length: int  # in bytes


def apply_tlv_command(tlv_map: dict[int, TunnelOption], text: str) -> None:
    """Mappings as `add-tlv-map` takes them, or `delete` and then some or none, for all."""
    deletes = text.lower().startswith("delete")
    rest = "".join(re.sub(r"(?i)^(add|delete)\b", "", text).split())
    if deletes and not rest:
        tlv_map.clear()
    while rest:
        found = re.match(_MAPPING, rest)
        if not found or (index := find_field(found[4]).option) is None:
            example = "{class=0x102,type=0x80,len=4}->tun_metadata0"
            raise P4vsError(f"{quoted(rest)} is not a mapping; write one like {example}").within(rest)
        option = TunnelOption(number(16)(found[1]), number(8)(found[2]), number(8, 0, _LONGEST_OPTION)(found[3]))
        if deletes:
            tlv_map.pop(index, None)
        elif tlv_map.get(index) != option:
            _check_room(tlv_map, index, option)
            tlv_map[index] = option
        rest = rest[found.end() :]


def _check_room(tlv_map: dict[int, TunnelOption], index: int, option: TunnelOption) -> None:
    if option.length % 4:
        raise P4vsError(f"an option cannot be {option.length} bytes long; write a multiple of 4").within("len")
    for other_index, other in tlv_map.items():
        if other_index == index or other[:2] == option[:2]:
            raise P4vsError(f"tun_metadata{other_index} is already mapped; map each field and each option once")
    if option.length + sum(other.length for other in tlv_map.values()) > _MOST_BYTES:
        raise P4vsError(f"the options are too long together; the most is {_MOST_BYTES} bytes")

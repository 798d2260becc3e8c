"""The packets that most traffic is made of: TCP or UDP in untagged IPv4, known by the names of their headers.

The parser is compiled once more for them alone. That copy gives up on any other packet, before it has changed anything
but the packet's metadata, and the whole parser then starts afresh.
"""

import re

from p4vs_compiler import c_text
from p4vs_compiler.graph import reachable
from p4vs_compiler.program import FieldName, Header, Json, Program, as_field, fields_named_in, walk
from p4vs_compiler.storage import STANDARD, Home, Storage

_LAYERS = ("ethernet|eth", "ipv4", "tcp|udp")
_BEYOND_THE_HEADERS = ("lookahead", "register", "register_array", "stack_field")


def usual_layers(program: Program) -> list[list[Header]]:
    """Those that the program has, outermost first. p4c numbers the members of a nested struct."""
    headers = program.packet_headers
    layers = ([each for each in headers if re.fullmatch(rf"_?({names})\d*", each.name)] for names in _LAYERS)
    return list(filter(None, layers))


def _extracted(operation: Json) -> str | None:
    is_plain = operation["op"] == "extract" and operation["parameters"][0]["type"] == "regular"
    return operation["parameters"][0]["value"] if is_plain else None


def _metadata_written(program: Program, operation: Json) -> FieldName | None:
    if operation["op"] == "primitive":
        operation = operation["parameters"][0]
    if operation["op"] not in ("set", "assign") or (target := as_field(operation["parameters"][0]))["type"] != "field":
        return None
    header, field = target["value"]
    return (header, field) if program.headers[header].is_metadata else None


def _may_be_usual(program: Program, state: Json, headers: set[str]) -> bool:
    return not any(item.get("type") in _BEYOND_THE_HEADERS for item in walk(state)) and all(
        each["op"] == "verify" or _extracted(each) in headers or _metadata_written(program, each)
        for each in state["parser_ops"]
    )


class UsualWays:
    """The states that a usual packet may go through, and the fields that those read and write."""

    def __init__(self, storage: Storage) -> None:
        self._storage, program = storage, storage.program
        layers = usual_layers(program)
        self._headers = [header for layer in layers for header in layer]
        names = {each.name for each in self._headers}
        innermost = {each.name for each in layers[-1]} if layers else set()
        allowed = {each["name"]: each for each in program.parser["parse_states"] if _may_be_usual(program, each, names)}
        successors = {
            name: [each["next_state"] for each in state["transitions"] if each["next_state"] in allowed]
            for name, state in allowed.items()
        }
        ends = {name for name, state in allowed.items() if innermost & set(map(_extracted, state["parser_ops"]))}
        self.states = reachable(successors, ends) | {name for name in allowed if reachable(successors, [name]) & ends}
        self._named = fields_named_in([allowed[name] for name in self.states])
        self._written = {_metadata_written(program, op) for name in self.states for op in allowed[name]["parser_ops"]}

    def _mark(self, header: Header) -> str:
        read = (field for field in header.fields if (header.name, field.name) in self._named)
        bits = sum((1 << field.bits) - 1 << 8 * header.fixed_bytes - field.offset - field.bits for field in read)
        name, mask = self._storage.header_id(header), ", ".join(map(hex, bits.to_bytes(header.fixed_bytes)))
        copy = f"memcpy(read + (p->headers[{name}] - p->frame), (const u8[]){{{mask}}}, {header.fixed_bytes});"
        return f"if (header_valid(p, {name})) {copy}"

    def functions(self) -> list[str]:
        """For targets/dpdk/pipeline/trains.h, and what the C compiler loses where ways through the parser meet."""
        storage = self._storage
        zeroed = (name for name in (*storage.resident_key, *storage.fields_in(Home.ZEROED)) if name[0] != STANDARD)
        known = [f"P4_ASSUME(!{storage.lvalue(name)});" for name in zeroed if name not in self._written]
        has_more = not self._written.isdisjoint(storage.fields_in(Home.WRITTEN_FIRST))
        size = "sizeof(struct p4_metadata)" if has_more else "offsetof(struct p4_metadata, zeroed_so_far)"
        marks = [self._mark(header) for header in self._headers if header.fixed_bytes]
        return [
            f"#define P4_USUAL_METADATA_BYTES {size}",
            *c_text.block("P4_FUNCTION void p4_assume_usual(P4_PACKET)", known),
            *c_text.block("P4_FUNCTION void p4_mark_usual_reads(const P4_PACKET, u8 *read P4_UNUSED)", marks),
        ]

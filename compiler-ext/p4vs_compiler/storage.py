"""Where each P4 field lives in C.

A header stays in the packet, in wire order, and is read and written in place. Metadata is local to a
function where it can be (lifetimes.py), so the C compiler can keep it in registers. The rest is in
the packet's context, and starts with the widest table key: looking that up copies nothing.
"""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto

from p4vs_compiler import c_text
from p4vs_compiler.layout import Layout, lay_out
from p4vs_compiler.lifetimes import lifetimes_of
from p4vs_compiler.program import Field, FieldName, Header, Program

STANDARD = "standard_metadata"
TIMESTAMPS = {(STANDARD, "ingress_global_timestamp"), (STANDARD, "egress_global_timestamp")}
_USED_BY_THE_RUNTIME = {
    (STANDARD, name)
    for name in (
        *("ingress_port", "egress_spec", "egress_port", "mcast_grp", "egress_rid"),
        *("instance_type", "packet_length", "parser_error", "checksum_error"),
    )
}


class Home(Enum):
    ZEROED = auto()  # in the context, and cleared for each pass
    WRITTEN_FIRST = auto()  # in the context
    LOCAL = auto()


class Storage:
    def __init__(self, program: Program, stops: Collection[str] = ()) -> None:
        self.program = program
        self.names = c_text.Namespace()
        for name in sorted(_USED_BY_THE_RUNTIME | TIMESTAMPS):
            self.member_name(name)
        # Named first, so that they are the same in the C of both back ends.
        for kind, arrays in program.arrays.items():
            for array in arrays:
                self.global_name(kind, array)
        self.resident_key = self._widest_metadata_key()

        lifetimes = lifetimes_of(program, stops)
        self.standard_in_use = lifetimes.named & (_USED_BY_THE_RUNTIME | TIMESTAMPS)
        self.timestamps = lifetimes.named & TIMESTAMPS
        always = _USED_BY_THE_RUNTIME | set(self.resident_key) | self.timestamps
        self._home: dict[FieldName, Home] = {}
        for name in self._metadata_fields():
            if name in always or name in lifetimes.lasting & lifetimes.read_unwritten:
                self._home[name] = Home.ZEROED
            elif name in lifetimes.named:
                self._home[name] = Home.WRITTEN_FIRST if name in lifetimes.lasting else Home.LOCAL

    def _metadata_fields(self) -> list[FieldName]:
        headers = self.program.headers.values()
        return [(header.name, field.name) for header in headers if header.is_metadata for field in header.fields]

    def _widest_metadata_key(self) -> tuple[FieldName, ...]:
        metadata = set(self._metadata_fields())
        candidates: list[tuple[FieldName, ...]] = [()]
        for table in self.program.pipelines["ingress"]["tables"]:
            key = tuple((part["target"][0], part["target"][1]) for part in table["key"])
            plain = all(part.get("mask") is None for part in table["key"])
            if plain and len(set(key)) == len(key) and metadata.issuperset(key):
                candidates.append(key)
        return max(candidates, key=lambda key: sum(self.field(name).bits for name in key))

    def field(self, name: FieldName) -> Field:
        return self.program.headers[name[0]].field(name[1])

    def member_name(self, name: FieldName) -> str:
        if name[0] == STANDARD:
            return self.names.name(name, name[1])
        # p4c turns `meta.key.port` into `userMetadata._key_port7`.
        flattened = re.fullmatch(r"\w+\._(\w+?)\d+", name[1])
        wish = flattened[1] if flattened else name[1] if name[0] == "scalars" else f"{name[0]}_{name[1]}"
        return self.names.name(name, f"m_{wish}")

    def lay_out(self, fields: Sequence[FieldName]) -> Layout:
        return lay_out((self.member_name(name), self.field(name).bits) for name in fields)

    def fields_in(self, home: Home) -> list[FieldName]:
        return [name for name, place in self._home.items() if place == home and name not in self.resident_key]

    def lvalue(self, name: FieldName) -> str:
        """A metadata field, in a function that has the packet as `p` and its locals as `local`."""
        return f"{'local->' if self._home[name] is Home.LOCAL else 'p->meta.'}{self.member_name(name)}"

    def header_id(self, header: Header) -> str:
        return self.names.name(("header", header.name), f"HEADER_{header.name}")

    def stack_id(self, stack: str) -> str:
        return self.names.name(("stack", stack), f"STACK_{stack}")

    def position(self, header: Header, field: Field) -> str:
        """The macro that expands to a header field's bit offset and width."""
        return self.names.name(("position", header.type_name, field.name), f"AT_{header.type_name}_{field.name}")

    def global_name(self, kind: str, name: str) -> str:
        return self.names.name((kind, name), f"{kind}_{name}")

"""p4c's JSON, indexed by name, with the checks that concern the program as a whole."""

import json
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from p4vs_compiler.errors import CompileError, UnsupportedError

Json = Any
FieldName = tuple[str, str]

COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
# Where P4 and the JSON name a primitive differently, the user is told P4's name.
PRIMITIVE_NAMES = {
    "clone_ingress_pkt_to_egress": "clone",
    "clone_egress_pkt_to_egress": "clone",
    "modify_field_rng_uniform": "random",
}
MAX_HEADERS = 128
EXTERN_SECTION = "p4vs_extern_functions"
PAUSE = "p4vs_pause"
_NUMBER_KEYS = ("bitwidth", "max_length", "max_size", "size")
_UNSUPPORTED_SECTIONS = {
    "extern_instances": "extern object",
    "learn_lists": "digest",
    "parse_vsets": "value_set",
}


@dataclass(frozen=True)
class Field:
    name: str
    offset: int  # not counting a varbit before it
    bits: int
    signed: bool
    varbit: bool = False


@dataclass(frozen=True)
class Header:
    name: str
    type_name: str
    fields: tuple[Field, ...]
    is_metadata: bool
    max_bytes: int

    @property
    def fixed_bytes(self) -> int:
        return sum(field.bits for field in self.fields) // 8

    @property
    def has_varbit(self) -> bool:
        return any(field.varbit for field in self.fields)

    def field(self, name: str) -> Field:
        return next(field for field in self.fields if field.name == name)


def unwrap(node: Json) -> Json:
    while node.get("type") == "expression":
        node = node["value"]
    return node


def as_field(node: Json) -> Json:
    """Without the conversion that p4c puts around a bool, even where it is written."""
    node = unwrap(node)
    return as_field(node["right"]) if node.get("op") in ("d2b", "b2d") else node


def is_header(node: Json) -> bool:
    return (unwrap(node).get("op") or unwrap(node)["type"]) in ("header", "dereference_header_stack")


def walk(node: Json) -> Iterator[dict[str, Json]]:
    """Every JSON object at or below `node`."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from walk(child)


def read_document(device_config: bytes) -> Json:
    advice = "make it with `p4c-bm2-ss PROGRAM.p4 -o FILE.json`"
    try:
        document = json.loads(device_config)
    except (ValueError, RecursionError) as error:
        raise CompileError(f"the program is not JSON ({error}); {advice}") from None
    if not isinstance(document, dict) or "pipelines" not in document:
        raise CompileError(f"this is not p4c's JSON for bmv2; {advice}")
    return document


def fields_named_in(node: Json) -> set[FieldName]:
    named = set()
    for item in walk(node):
        if item.get("type") == "field":
            named.add((item["value"][0], item["value"][1]))
        elif isinstance(target := item.get("target") or item.get("result_target"), list):
            named.add((target[0], target[1]))
    return named


def _header(instance: Json, header_type: Json) -> Header:
    fields: list[Field] = []
    offset = 0
    for name, bits, *signed in header_type["fields"]:
        varbit = bits == "*"
        if varbit and offset % 8:
            raise UnsupportedError("a varbit off a byte boundary", instance["name"])
        fields.append(Field(name, offset, 0 if varbit else operator.index(bits), bool(signed and signed[0]), varbit))
        offset += fields[-1].bits
    max_bytes = header_type.get("max_length", offset // 8)
    # p4c gives each varbit variable a struct of its own, which is kept as a header that is never emitted.
    is_metadata = instance["metadata"] and not any(field.varbit for field in fields)
    if is_metadata != instance["metadata"] and len(fields) > 1:
        raise UnsupportedError("a varbit in a struct", instance["name"])
    return Header(instance["name"], header_type["name"], tuple(fields), is_metadata, max_bytes)


def _check_numbers(document: Json) -> None:
    """These are written into C as they are, so they must not be text."""
    for item in walk(document):
        numbers = [item[key] for key in _NUMBER_KEYS if key in item]
        numbers += item["value"] if item.get("type") == "lookahead" else []
        for number in numbers:
            if not isinstance(number, int) or not 0 <= number < 1 << 32:
                raise CompileError(f"the program's JSON has {number!r} for a size; make it again with p4c")


class Program:
    def __init__(self, document: Json, *, fields_after_varbit: bool = False) -> None:
        """A caller asks for `fields_after_varbit` if it can handle fields whose offset varies."""
        self.document = document
        self.pipelines: dict[str, Json] = {pipeline["name"]: pipeline for pipeline in document["pipelines"]}
        self._refuse_unsupported()
        _check_numbers(document)

        types = {header_type["name"]: header_type for header_type in document["header_types"]}
        by_id = {item["id"]: _header(item, types[item["header_type"]]) for item in document["headers"]}
        self.headers = {header.name: header for header in by_id.values()}
        for header in by_id.values():
            if not fields_after_varbit and any(field.varbit for field in header.fields[:-1]):
                raise UnsupportedError("a field after a varbit", f"header {header.name}")
        self.varbit_variables = {i["name"] for i in document["headers"] if i["metadata"] and by_id[i["id"]].has_varbit}
        self.stacks, self.unions = (
            {group["name"]: [by_id[number] for number in group["header_ids"]] for group in document.get(section, [])}
            for section in ("header_stacks", "header_unions")
        )
        # A stack of unions is a stack for each member, all of one depth.
        self.union_stacks: dict[str, dict[str, str]] = {}
        for stack in document.get("header_union_stacks", []):
            self._add_union_stack(stack)
        # A stack's elements stand together, so that an element is its stack's first header plus an index.
        stacked = [header for stack in self.stacks.values() for header in stack]
        self.packet_headers = [h for h in by_id.values() if not h.is_metadata and h not in stacked] + stacked
        if len(self.packet_headers) > MAX_HEADERS:
            raise UnsupportedError(f"more than {MAX_HEADERS} headers")

        self.actions: dict[int, Json] = {action["id"]: action for action in document["actions"]}
        self.calculations: dict[str, Json] = {item["name"]: item for item in document["calculations"]}
        self.counters: dict[str, Json] = {item["name"]: item for item in document["counter_arrays"]}
        self.registers: dict[str, Json] = {item["name"]: item for item in document["register_arrays"]}
        self.meters: dict[str, Json] = {item["name"]: item for item in document.get("meter_arrays", [])}
        self.arrays = {"counter": self.counters, "meter": self.meters, "register": self.registers}
        self.field_lists: list[Json] = document.get("field_lists", [])
        self.externs: dict[str, Json] = {item["name"]: item for item in document.get(EXTERN_SECTION, [])}
        self.parser: Json = document["parsers"][0]
        self.emitted: list[str] = document["deparsers"][0]["order"]
        self._give_pauses_nodes()

    def _add_union_stack(self, stack: Json) -> None:
        unions = {union["id"]: self.unions[union["name"]] for union in self.document["header_unions"]}
        (kind,) = (kind for kind in self.document["header_union_types"] if kind["name"] == stack["union_type"])
        members = self.union_stacks[stack["name"]] = {name: f"{stack['name']}.{name}" for name, _ in kind["headers"]}
        for index, name in enumerate(members.values()):
            self.stacks[name] = [unions[number][index] for number in stack["header_union_ids"]]

    def _give_pauses_nodes(self) -> None:
        """p4c makes one action of a run of statements. What follows a pause in it becomes a node marked PAUSE."""
        tables = self.pipelines["ingress"]["tables"]
        for table in tables:  # grows meanwhile
            action = self.actions[table["action_ids"][0]]
            steps = action["primitives"]
            ops = [step["op"] for step in steps]
            if PAUSE not in ops or table["key"] or len(table["action_ids"]) > 1 or "_jump_if_zero" in ops:
                continue
            at, number, name = ops.index(PAUSE), max(self.actions) + 1, f"{table['name']} resumed"
            self.actions[number] = action | {"id": number, "primitives": steps[at + 1 :]}
            default = table["default_entry"] | {"action_id": number}
            tables.append(table | {"name": name, "action_ids": [number], "default_entry": default, PAUSE: True})
            self.actions[number + 1] = action | {"id": number + 1, "primitives": steps[:at]}
            table["action_ids"], table["default_entry"] = [number + 1], default | {"action_id": number + 1}
            table["next_tables"], table["base_default_next"] = {}, name

    def _refuse_unsupported(self) -> None:
        if set(self.pipelines) != {"ingress", "egress"} or len(self.document["parsers"]) != 1:
            raise UnsupportedError("an architecture other than v1model")
        for section, construct in _UNSUPPORTED_SECTIONS.items():
            for item in self.document.get(section, []):
                raise UnsupportedError(construct, item["name"])
        for pipeline in self.pipelines.values():
            for profile in pipeline["action_profiles"]:
                raise UnsupportedError(
                    "action_selector" if "selector" in profile else "action_profile", profile["name"]
                )
        for primitive in self.document["deparsers"][0].get("primitives", []):
            raise UnsupportedError(primitive["op"], "the deparser")

    def actions_of(self, control: str) -> list[Json]:
        numbers = {number for table in self.pipelines[control]["tables"] for number in table["action_ids"]}
        return [self.actions[number] for number in sorted(numbers)]

    def code_of(self, control: str) -> Json:
        """All the JSON that runs in one control."""
        return [self.pipelines[control], self.actions_of(control)]

    def calls(self, op: str) -> bool:
        return any(step["op"] == op for action in self.actions.values() for step in action["primitives"])

    def field_list_number(self, reference: Json) -> int:
        """From 1, since the runtime takes 0 for none."""
        return 1 + [field_list["id"] for field_list in self.field_lists].index(int(reference["value"], 16))

"""The parser as one C function, a label for each state."""

from collections.abc import Iterator

from p4vs_compiler import c_text
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.expressions import Expressions
from p4vs_compiler.graph import reachable
from p4vs_compiler.primitives import statement
from p4vs_compiler.program import Header, Json, walk
from p4vs_compiler.storage import Storage
from p4vs_compiler.usual import UsualWays

_EXTRACTS = ("extract", "extract_VL")
_UNUSUAL = "UNUSUAL();"


class ParserCompiler:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._program = storage, storage.program
        self._code = Expressions(storage)
        self._states = {state["name"]: state for state in self._program.parser["parse_states"]}
        successors = {
            name: [transition["next_state"] for transition in state["transitions"] if transition["next_state"]]
            for name, state in self._states.items()
        }
        self._later = {name: reachable(successors, successors[name]) for name in successors}

    def function(self, take_guard: list[str], usual: UsualWays) -> list[str]:
        body = [
            "struct p4_locals storage = {0}, *local P4_UNUSED = &storage;",
            "u8 *cursor = p->frame;",
            "u32 left P4_UNUSED = p->length;",
            "unsigned loop_steps P4_UNUSED = 0;",
            "headers_forget(p);",
            *([_UNUSUAL, *take_guard] if take_guard else []),
            f"goto {self._label(self._program.parser['init_state'])};",
        ]
        for name, state in self._states.items():
            body += ["", f"{self._label(name)}:"] + [_UNUSUAL] * (name not in usual.states)
            if name in self._later[name]:
                body.append("REQUIRE(++loop_steps <= PARSER_LOOP_LIMIT, ERROR_ParserTimeout);")
            for index, operation in enumerate(state["parser_ops"]):
                body += self._operand_checks(operation) + self._operation(state, index)
            body += self._operand_checks(state["transition_key"]) + self._transitions(state)
        body += ["", "parsed:", "p->payload = cursor;", "return !as_usual || p->valid & P4_USUAL_LAST_HEADERS;"]
        return c_text.block("P4_FUNCTION bool p4_parse(P4_PACKET, bool as_usual)", body)

    def _label(self, state: str | None) -> str:
        return "parsed" if state is None else self._storage.global_name("state", state)

    def _depth(self, stack: str) -> str:
        return f"p->meta.stack_depth[{self._storage.stack_id(stack)}]"

    def _operand_checks(self, node: Json) -> list[str]:
        """`last` needs an element, and a lookahead needs its bytes."""
        stacks = dict.fromkeys(item["value"][0] for item in walk(node) if item.get("type") == "stack_field")
        checks = [f"REQUIRE({self._depth(stack)} > 0, ERROR_StackOutOfBounds);" for stack in stacks]
        ends = [sum(item["value"]) for item in walk(node) if item.get("type") == "lookahead"]
        return checks + ([f"REQUIRE(left >= {(max(ends) + 7) // 8}, ERROR_PacketTooShort);"] if ends else [])

    def _operation(self, state: Json, index: int) -> list[str]:
        operation, where = state["parser_ops"][index], f"parser state {state['name']}"
        op, parameters = operation["op"], operation["parameters"]
        if op in _EXTRACTS:
            moved = [] if self._stays_in_place(state, index) else ["p->headers_moved = true;"]
            return self._extract(*parameters) + moved
        if op == "verify":
            return [f"REQUIRE({self._code.condition(parameters[0])}, {self._code.value(parameters[1]).exact()});"]
        if op == "advance":
            return [f"ADVANCE({self._code.value(parameters[0]).exact()});"]
        return [statement(self._code, parameters[0] if op == "primitive" else operation, where)]

    def _extracted(self, target: Json) -> list[Header]:
        """The header that an extract fills, or the elements of which it fills one."""
        if target["type"] == "regular":
            return [self._program.headers[target["value"]]]
        if target["type"] == "stack":
            return self._program.stacks[target["value"]]
        if target["type"] == "union_stack":
            stack, member = target["value"]
            return self._program.stacks[self._program.union_stacks[stack][member]]
        raise UnsupportedError(f"extract into a {target['type']}")

    def _extract(self, target: Json, varbit_bits: Json = None) -> list[str]:
        headers = self._extracted(target)
        header, before, after = self._storage.header_id(headers[0]), [], []
        if target["type"] != "regular":
            plain = target["type"] == "stack"
            stacks = [target["value"]] if plain else self._program.union_stacks[target["value"][0]].values()
            depths = [self._depth(stack) for stack in stacks]
            before = [f"REQUIRE({depths[0]} < {len(headers)}, ERROR_StackOutOfBounds);"]
            after = [f"{depth}++;" for depth in depths]
            header += f" + {depths[0]}"
        if varbit_bits is None:
            return [*before, f"EXTRACT({header}, {headers[0].fixed_bytes});", *after]
        return [*before, f"EXTRACT_VARBIT({header}, {self._code.value(varbit_bits).exact()});", *after]

    def _earlier_extracts(self, state: Json, index: int) -> Iterator[Json]:
        earlier = [other["parser_ops"] for name, other in self._states.items() if state["name"] in self._later[name]]
        for operations in (*earlier, state["parser_ops"][:index]):
            yield from (operation["parameters"][0] for operation in operations if operation["op"] in _EXTRACTS)

    def _stays_in_place(self, state: Json, index: int) -> bool:
        """Whether the deparser would put this header back where it came from, on every path to it."""
        target, emitted = state["parser_ops"][index]["parameters"][0], self._program.emitted
        names = [header.name for header in self._extracted(target)]
        if target["type"] == "union_stack" or any(emitted.count(name) != 1 for name in names):
            return False
        start = emitted.index(names[0])
        if emitted[start : start + len(names)] != names:
            return False
        return not any(
            header.name in emitted[start:]
            for earlier in self._earlier_extracts(state, index)
            if earlier != target or target["type"] != "stack"
            for header in self._extracted(earlier)
        )

    def _transitions(self, state: Json) -> list[str]:
        lines: list[str] = []
        for transition in state["transitions"]:
            jump = f"goto {self._label(transition['next_state'])};"
            if transition.get("type") == "default" or transition["value"] == "default":
                return [*lines, jump]
            mask = int(transition["mask"], 16) if transition["mask"] else -1
            lines.append(f"if ({self._matches(state['transition_key'], int(transition['value'], 16), mask)}) {jump}")
        return [*lines, "REQUIRE(false, ERROR_NoMatch);"]

    def _matches(self, key: list[Json], value: int, mask: int) -> str:
        """`value` and `mask` hold the key's fields in a row, each padded to whole bytes."""
        tests = []
        for part in reversed(key):
            bits = self._code.width(part)
            ones, width = (1 << bits) - 1, 64 if bits <= 64 else 128
            text = self._code.value(part).low_bits(bits)
            if mask & ones != ones:
                text = f"({text} & {c_text.literal(mask & ones, width)})"
            tests.append(f"{text} == {c_text.literal(value & mask & ones, width)}")
            value, mask = (number >> (bits + 7) // 8 * 8 for number in (value, mask))
        return " && ".join(reversed(tests)) or "true"

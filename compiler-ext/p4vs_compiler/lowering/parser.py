"""The parser as blocks. t4p4s drops a frame that is too short, so every length is checked before it sees it."""

from dataclasses import replace

from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.graph import reachable
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.blocks import Block, Writer
from p4vs_compiler.lowering.expressions import Expressions, header_named_by
from p4vs_compiler.lowering.statements import Statements
from p4vs_compiler.lowering.variables import Variables, assignment
from p4vs_compiler.lowering.words import ONE, ZERO, Word, all_of, compare, literal, words_for
from p4vs_compiler.program import Json, walk
from p4vs_compiler.storage import STANDARD

_EXTRACTS = ("extract", "extract_VL")
_INVALIDATING = ("remove_header", "assign_header")


def _extracts(operations: list[Json]) -> list[Json]:
    return [operation["parameters"][0] for operation in operations if operation["op"] in _EXTRACTS]


class ParserLowering:
    def __init__(self, variables: Variables) -> None:
        self._variables, self._program, self._out = variables, variables.program, Writer()
        self._code = Expressions(variables, self._out)
        self._unparsed = variables.member("unparsed_bytes")
        self._states = {state["name"]: state for state in self._program.parser["parse_states"]}
        self._blocks = {name: self._out.block(f"in_{name}") for name in self._states}
        self._errors: dict[str, Block] = {}
        self._successors = {
            name: [transition["next_state"] for transition in state["transitions"] if transition["next_state"]]
            for name, state in self._states.items()
        }
        self._invalidates = any(item.get("op") in _INVALIDATING for item in walk(self._program.parser))
        self._refuse_endless_loops()

    def _refuse_endless_loops(self) -> None:
        """Nothing but a stack's size bounds a loop."""
        unbounded = {
            name: []
            if any(target["type"] == "stack" for target in _extracts(self._states[name]["parser_ops"]))
            else following
            for name, following in self._successors.items()
        }
        for name, following in unbounded.items():
            if name in reachable(unbounded, following):
                raise UnsupportedError("a parser loop that fills no header stack", f"parser state {name}")

    def graph(self) -> Block:
        self._out.emit(assignment(self._unparsed, self._variables.read((STANDARD, "packet_length")).word(0)))
        self._out.jump(self._blocks[self._program.parser["init_state"]])
        for name, state in self._states.items():
            self._out.current = self._blocks[name]
            self._code = Expressions(self._variables, self._out, valid=self._surely_extracted(name))
            for index, operation in enumerate(state["parser_ops"]):
                self._peek(operation)
                self._operation(state, index)
            self._peek(state["transition_key"])
            self._transitions(state)
        return self._out.start

    def _surely_extracted(self, state: str) -> frozenset[str]:
        """Headers that every way to the state extracts."""
        if self._invalidates:
            return frozenset()

        def is_unavoidable(header: str) -> bool:
            target = {"type": "regular", "value": header}
            without = {
                name: [] if target in _extracts(self._states[name]["parser_ops"]) else following
                for name, following in self._successors.items()
            }
            return state not in reachable(without, [self._program.parser["init_state"]])

        return frozenset(filter(is_unavoidable, self._variables.headers))

    def _error(self, error: str) -> Block:
        if error not in self._errors:
            number = integers.constant(dict(self._program.document["errors"])[error])
            self._errors[error] = self._out.block(f"error_{error}")
            self._errors[error].statements = self._variables.write((STANDARD, "parser_error"), number)
        return self._errors[error]

    def _require_bytes(self, count: Word) -> None:
        self._out.leave_if(compare(self._unparsed, "<", count), self._error("PacketTooShort"))

    def _peek(self, node: Json) -> None:
        """t4p4s's own lookahead has the wrong byte order, and stops at 32 bits."""
        if bits := max((sum(item["value"]) for item in walk(node) if item.get("type") == "lookahead"), default=0):
            self._require_bytes(literal((bits + 7) // 8))
            self._out.emit(assignment(self._variables.member("index"), literal(words_for(bits))), "p4vs_peek(meta);")
            self._code = replace(self._code, peeked_words=words_for(bits))

    def _operation(self, state: Json, index: int) -> None:
        operation = state["parser_ops"][index]
        op, parameters = operation["op"], operation["parameters"]
        if op in _EXTRACTS:
            self._extract(*parameters)
            if not self._stays_in_place(state, index):
                self._out.emit(assignment(self._variables.member("headers_moved"), ONE))
        elif op == "verify":
            failed = self._out.block("verify_failed")
            failed.statements = self._variables.write((STANDARD, "parser_error"), self._code.value(parameters[1]))
            self._out.leave_if(f"(!{self._code.condition(parameters[0])})", failed)
        else:
            primitive = parameters[0] if op == "primitive" else operation
            Statements(self._code).write(primitive, f"parser state {state['name']}")

    def _candidates(self, target: Json) -> list[str]:
        """The header that an extract fills, or the elements of which it fills one."""
        if target["type"] == "stack":
            return [header.name for header in self._program.stacks[target["value"]]]
        return [header_named_by(target)]

    def _extract(self, target: Json, varbit_bits: Json = None) -> None:
        names = self._candidates(target)
        if target["type"] != "stack":
            self._take(names[0], self._measure(names[0], varbit_bits))
            if not self._invalidates:
                self._code = replace(self._code, valid=self._code.valid | {names[0]})
            return
        depth = self._variables.depth(target["value"])
        self._out.leave_if(compare(depth, ">=", literal(len(names))), self._error("StackOutOfBounds"))
        varbit_bytes = self._measure(names[0], varbit_bits)
        for index, name in enumerate(names):
            with self._out.only_if(compare(depth, "==", literal(index)), f"fill_{name}"):
                self._take(name, varbit_bytes)
        self._out.emit(assignment(depth, depth + ONE))

    def _measure(self, name: str, varbit_bits: Json) -> Word:
        """Checks that the header fits. Returns the length of its varbit."""
        header, varbit_bytes = self._program.headers[name], ZERO
        if varbit_bits is not None:
            bits, varbit_bytes = self._code.value(varbit_bits).word(0), self._variables.member("varbit_bytes")
            self._out.leave_if(compare(bits & literal(7), "!=", ZERO), self._error("ParserInvalidArgument"))
            self._out.emit(assignment(varbit_bytes, bits >> 3))
        total = varbit_bytes + literal(header.fixed_bytes)
        self._require_bytes(total)
        if varbit_bits is not None:
            self._out.leave_if(compare(total, ">", literal(header.max_bytes)), self._error("HeaderTooShort"))
        self._out.emit(assignment(self._unparsed, self._unparsed - total))
        return varbit_bytes

    def _take(self, name: str, varbit_bytes: Word) -> None:
        header = self._variables.headers[name]
        self._out.emit(*(f"packet.extract(hdr.{part});" for part in header.fixed_part))
        self._out.emit(assignment(self._variables.validity(name), ONE))
        if header.tail:
            number, member = self._variables.header_number(header.tail), self._variables.member
            self._out.emit(assignment(member("object"), literal(number)), assignment(member("index"), varbit_bytes))
            self._out.emit("p4vs_extract_tail(meta);")

    def _stays_in_place(self, state: Json, index: int) -> bool:
        """t4p4s runs the deparser only after a setValid or a setInvalid. That is enough if it would emit
        this header, and after all that can have been extracted before it."""
        target, emitted = state["parser_ops"][index]["parameters"][0], self._program.emitted
        names = self._candidates(target)
        start = emitted.index(names[0]) if names[0] in emitted else len(emitted)
        earlier = _extracts(state["parser_ops"][:index])
        for name, other in self._states.items():
            if state["name"] in reachable(self._successors, self._successors[name]):
                earlier += _extracts(other["parser_ops"])
        others = [other for other in earlier if other != target or target["type"] != "stack"]
        overtaken = any(name in emitted[start:] for other in others for name in self._candidates(other))
        return emitted[start : start + len(names)] == names and not overtaken

    def _transitions(self, state: Json) -> None:
        for transition in state["transitions"]:
            target = self._blocks.get(transition["next_state"])
            if transition.get("type") == "default" or transition["value"] == "default":
                self._out.jump(target)
                return
            mask = int(transition["mask"], 16) if transition["mask"] else -1
            condition = self._matches(state["transition_key"], int(transition["value"], 16), mask)
            self._out.current.arms.append((condition, target))
        self._out.jump(self._error("NoMatch"))

    def _matches(self, key: list[Json], value: int, mask: int) -> str:
        """`value` and `mask` hold the key's fields in a row, each padded to whole bytes."""
        tests = []
        for part in reversed(key):
            bits = self._code.width(part)
            own_mask = mask & (1 << bits) - 1
            masked = integers.bitwise_and(self._code.value(part), integers.constant(own_mask))
            tests.append(integers.comparison(masked, "==", integers.constant(value & own_mask)))
            value, mask = (number >> (bits + 7) // 8 * 8 for number in (value, mask))
        return all_of(tests[::-1])

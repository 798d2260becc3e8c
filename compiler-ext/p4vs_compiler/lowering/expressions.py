"""Expressions of p4c's JSON as integers made of words, and as conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.blocks import Writer
from p4vs_compiler.lowering.integers import Integer
from p4vs_compiler.lowering.variables import Variables, assignment
from p4vs_compiler.lowering.words import WORD_BITS, compare, literal, words_for
from p4vs_compiler.program import COMPARISONS, FieldName, Json, unwrap

_CONDITIONS = COMPARISONS | {"and", "or", "not", "d2b", "valid"}
_LONGEST_REPEATED = 40  # characters
_P4_NAMES = {
    "two_comp_mod": "signed arithmetic",
    "sat_cast": "saturating arithmetic",
    "usat_cast": "saturating arithmetic",
    "dereference_header_stack": "a variable index into a header stack",
    "access_field": "a variable index into a header stack",
}


def _refusal(node: Json) -> UnsupportedError:
    kind = node.get("op") or node["type"]
    return UnsupportedError(_P4_NAMES.get(kind, f"'{kind}' in an expression"))


def field_named_by(node: Json) -> FieldName:
    node = unwrap(node)
    if node.get("type") != "field":
        raise _refusal(node)
    return node["value"][0], node["value"][1]


def header_named_by(node: Json) -> str:
    node = unwrap(node)
    if node.get("type") not in ("header", "regular"):
        raise _refusal(node)
    return str(node["value"])


@dataclass(frozen=True)
class Expressions:
    variables: Variables
    out: Writer  # for what must be computed first
    parameters: Sequence[Integer] = ()  # of the action
    peeked_words: int = 0  # how much of the unparsed frame the data words hold
    valid: frozenset[str] = frozenset()  # headers that are sure to be

    def field(self, name: FieldName) -> Integer:
        """An invalid header reads as zero. From t4p4s it would read as an arbitrary number."""
        value = self.variables.read(name)
        if name[0] not in self.variables.headers or name[0] in self.valid or name[1] == "$valid$":
            return value
        return integers.either(self.variables.is_valid(name[0]), value, integers.constant(0))

    def width(self, node: Json) -> int:
        """The declared width of a part of a select's key."""
        if node["type"] == "lookahead":
            return int(node["value"][1])
        if node["type"] == "stack_field":
            return self.variables.bits((self.variables.program.stacks[node["value"][0]][0].name, node["value"][1]))
        return self.variables.bits(field_named_by(node))

    def value(self, node: Json) -> Integer:
        node = unwrap(node)
        if "op" in node:
            return self._operation(node)
        kind, content = node["type"], node["value"]
        if kind == "field":
            return self.field(field_named_by(node))
        if kind in ("hexstr", "bool"):
            return integers.constant(int(content, 16) if kind == "hexstr" else int(content))
        if kind in ("runtime_data", "local"):
            return self.parameters[int(content)]
        if kind == "lookahead":
            peeked = integers.from_words(self.variables.data(self.peeked_words)[::-1])
            return integers.field_of(peeked, WORD_BITS * self.peeked_words - sum(content), content[1])
        if kind == "stack_field":
            return self._last_element(*content)
        raise _refusal(node)

    def _simple(self, value: Integer) -> Integer:
        if value.bits is None:
            return value
        words = value.words(words_for(value.bits))
        for index, word in enumerate(words):
            if len(word.text) > _LONGEST_REPEATED:
                words[index] = self.variables.temporary(word.ones)
                self.out.emit(assignment(words[index], word))
        return integers.from_words(words)

    def _operands(self, node: Json) -> tuple[Integer, Integer]:
        """Carries and shifts between words repeat their operands, so long ones are computed first."""
        left = integers.constant(0) if node["left"] is None else self.value(node["left"])
        right, op = self.value(node["right"]), node["op"]
        is_wide = any((side.bits or 0) > WORD_BITS for side in (left, right))
        by_variable = op in ("*", "<<", ">>") and not right.word(0).is_constant
        repeats = by_variable or (is_wide and op in ("+", "-", "*", "<<", ">>", "<", "<=", ">", ">="))
        return (self._simple(left), self._simple(right)) if repeats else (left, right)

    def _last_element(self, stack: str, field: str) -> Integer:
        value = integers.constant(0)
        for depth, element in enumerate(self.variables.program.stacks[stack], 1):
            is_last = compare(self.variables.depth(stack), "==", literal(depth))
            value = integers.either(is_last, self.field((element.name, field)), value)
        return value

    def _operation(self, node: Json) -> Integer:
        op = node["op"]
        if op in _CONDITIONS or op == "b2d":
            return integers.from_condition(self.condition(node["right"] if op == "b2d" else node))
        if op == "~":
            return integers.complement(self.value(node["right"]))
        if op == "?":
            test, then, otherwise = self.condition(node["cond"]), self.value(node["left"]), self.value(node["right"])
            if not all(
                side.bits is not None and side.bits <= WORD_BITS and side.word(0).is_constant
                for side in (then, otherwise)
            ):
                test = integers.comparison(self._simple(integers.from_condition(test)), "!=", integers.constant(0))
            return integers.either(test, then, otherwise)
        if op not in integers.BINARY:
            raise _refusal(node)
        return integers.BINARY[op](*self._operands(node))

    def condition(self, node: Json) -> str:
        node = unwrap(node)
        op = node.get("op")
        if op in ("and", "or"):
            return f"({self.condition(node['left'])} {'&&' if op == 'and' else '||'} {self.condition(node['right'])})"
        if op == "not":
            return f"(!{self.condition(node['right'])})"
        if op == "d2b":
            return self.condition(node["right"])
        if op == "valid":
            return self.variables.is_valid(header_named_by(node["right"]))
        if op in COMPARISONS:
            left, right = self._operands(node)
            return integers.comparison(left, op, right)
        return integers.comparison(self.value(node), "!=", integers.constant(0))

"""Expressions of p4c's JSON as C.

The JSON computes with unbounded integers and masks where P4 wraps. C has 64 and 128 bits. So each
expression has bounds, and two renderings: `modulo`, right in its low bits, which is all that a mask
or an assignment needs; and `exact`, for comparisons and shifts, in a type that its bounds fit.
"""

from collections.abc import Callable
from dataclasses import dataclass

from p4vs_compiler import c_text
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.layout import Layout
from p4vs_compiler.program import COMPARISONS, Field, Header, Json, unwrap
from p4vs_compiler.storage import Storage

_CONDITIONS = COMPARISONS | {"and", "or", "not", "d2b", "valid", "valid_union"}
_LONGEST_SHIFT = 256  # past any C type, so that bounds stay small numbers


@dataclass(frozen=True)
class Value:
    low: int
    high: int
    modulo: Callable[[int], str]  # C of type u64 or u128, given that width

    def low_bits(self, bits: int) -> str:
        """C for the value's lowest `bits` bits."""
        width = max(64, 8 * c_text.storage_bytes(bits, "an expression"))
        if (self.low >= 0 and self.high >> bits == 0) or bits == width:
            return self.modulo(width)
        return f"({self.modulo(width)} & {c_text.literal((1 << bits) - 1, width)})"

    def exact(self, *others: "Value") -> str:
        """C for the value itself, in a type that also holds the others."""
        low, high = min(value.low for value in (self, *others)), max(value.high for value in (self, *others))
        for width in (64, 128):
            if low >= 0 and high >> width == 0:
                return self.modulo(width)
            if low >= -(1 << width - 1) and high < 1 << width - 1:
                return f"(i{width}){self.modulo(width)}"
        raise UnsupportedError(f"arithmetic wider than {c_text.MAX_BITS} bits")


@dataclass(frozen=True)
class HeaderRef:
    """A header instance: `id` is C for its number, and `like` is one of its type."""

    id: str
    like: Header


def constant(number: int) -> Value:
    return Value(number, number, lambda width: c_text.literal(number, width))


def stored(text: str, bits: int, signed: bool = False) -> Value:
    """The value of unsigned C `text`, which has `bits` bits."""
    c_text.storage_bytes(bits, text)
    if signed:
        return Value(-(1 << bits - 1), (1 << bits - 1) - 1, lambda width: f"(u{width})sign_extend({text}, {bits})")
    return Value(0, (1 << bits) - 1, lambda width: f"(u{width}){text}")


def _arithmetic(op: str, left: Value, right: Value) -> Value:
    if op == "+":
        bounds = [left.low + right.low, left.high + right.high]
    elif op == "-":
        bounds = [left.low - right.high, left.high - right.low]
    elif op == "*":
        bounds = [a * b for a in (left.low, left.high) for b in (right.low, right.high)]
    elif op == "&" and max(left.low, right.low) >= 0:
        bounds = [0, min(side.high for side in (left, right) if side.low >= 0)]
    else:
        span = 1 << max(bound.bit_length() for bound in (left.low, left.high, right.low, right.high))
        bounds = [-span if min(left.low, right.low) < 0 else 0, span - 1]
    return Value(min(bounds), max(bounds), lambda width: f"({left.modulo(width)} {op} {right.modulo(width)})")


def _masked(value: Value, mask: Value) -> Value:
    all_ones = mask.low == mask.high >= 0 and mask.high & mask.high + 1 == 0
    return value if all_ones and value.low >= 0 and value.high <= mask.high else _arithmetic("&", value, mask)


def _shifted(op: str, value: Value, count: Value) -> Value:
    counts = [min(max(bound, 0), _LONGEST_SHIFT) for bound in (count.low, count.high)]
    bounds = [bound << n if op == "<<" else bound >> n for bound in (value.low, value.high) for n in counts]

    def modulo(width: int) -> str:
        operand = value.modulo(width) if op == "<<" else value.exact()
        if count.low >= 0 and count.high < 64:
            return f"(u{width})({operand} {op} {count.exact()})"
        helper = "shift_left" if op == "<<" else "shift_right_signed" if value.low < 0 else "shift_right"
        return f"(u{width}){helper}({operand}, {count.exact()})"

    return Value(min(bounds), max(bounds), modulo)


def _divided(op: str, left: Value, right: Value) -> Value:
    if min(left.low, right.low) < 0:
        raise UnsupportedError(f"signed '{op}'")
    helper = "quotient" if op == "/" else "remainder_of"
    return Value(0, left.high, lambda width: f"(u{width}){helper}({left.exact()}, {right.exact()})")


def _saturated(value: Value, low: int, high: int) -> Value:
    def modulo(width: int) -> str:
        exact = Value(-1, 1 << 64, value.modulo).exact(value)
        return f"(u{width})saturate({exact}, (i128){c_text.literal(low, 128)}, (i128){c_text.literal(high, 128)})"

    return Value(low, high, modulo)


class Expressions:
    """Compiles the expressions of one action, parser or control. `parameters` are the action's."""

    def __init__(self, storage: Storage, parameters: Layout | None = None) -> None:
        self.storage = storage
        self.program = storage.program
        self._parameters = parameters.members if parameters else ()

    def header(self, node: Json) -> HeaderRef:
        node = unwrap(node)
        if node.get("type") in ("header", "regular"):
            header = self.program.headers[node["value"]]
            if header.is_metadata:
                raise UnsupportedError("a metadata struct used as a header", header.name)
            return HeaderRef(self.storage.header_id(header), header)
        if node.get("op") == "dereference_header_stack":
            return self._element(node["left"]["value"], self.value(node["right"]).exact())
        raise UnsupportedError(f"header expression '{node.get('op') or node.get('type')}'")

    def union(self, node: Json) -> list[Header]:
        if unwrap(node).get("type") != "header_union":
            raise UnsupportedError("a variable index into a stack of header unions")
        return self.program.unions[unwrap(node)["value"]]

    def _element(self, stack: str, index: str) -> HeaderRef:
        elements = self.program.stacks[stack]
        return HeaderRef(f"stack_element({self.storage.header_id(elements[0])}, {len(elements)}, {index})", elements[0])

    def _stack_depth(self, stack: str) -> str:
        return f"p->meta.stack_depth[{self.storage.stack_id(stack)}]"

    def header_field(self, node: Json) -> tuple[HeaderRef, Field] | None:
        """The header and field that `node` names, if it names a field of a packet header."""
        node = unwrap(node)
        if node.get("op") == "access_field":
            header = self.header(node["left"])
            return header, header.like.fields[node["right"]]
        if node.get("type") == "stack_field":
            stack, name = node["value"]
            header = self._element(stack, f"(u64){self._stack_depth(stack)} - 1")
        elif node.get("type") == "field" and not self.program.headers[node["value"][0]].is_metadata:
            header, name = self.header({"type": "header", "value": node["value"][0]}), node["value"][1]
        else:
            return None
        return header, Field(name, 0, 1, False) if name == "$valid$" else header.like.field(name)

    def _read_header(self, header: HeaderRef, field: Field) -> Value:
        if field.name == "$valid$":
            return stored(f"header_valid(p, {header.id})", 1)
        if field.varbit:
            raise UnsupportedError("a varbit used as a value", f"{header.like.name}.{field.name}")
        c_text.storage_bytes(field.bits, f"{header.like.name}.{field.name}")
        return stored(f"header_read(p, {header.id}, {self._position(header, field)})", field.bits, field.signed)

    def _position(self, header: HeaderRef, field: Field) -> str:
        before = header.like.fields[: header.like.fields.index(field)]
        shift = f"8 * varbit_bytes(p, {header.id}) + " if any(other.varbit for other in before) else ""
        return shift + self.storage.position(header.like, field)

    def varbit(self, node: Json) -> str | None:
        """C for the `struct varbit` that `node` names, if it names one."""
        found = self.header_field(node)
        return f"(struct varbit){{{found[0].id}, {found[1].offset // 8}}}" if found and found[1].varbit else None

    def assign(self, target: Json, value: Value) -> str:
        if in_header := self.header_field(target):
            header, field = in_header
            if field.varbit or field.name == "$valid$":
                raise UnsupportedError("assignment to a varbit or a validity bit", header.like.name)
            c_text.storage_bytes(field.bits, f"{header.like.name}.{field.name}")
            return f"header_write(p, {header.id}, {self._position(header, field)}, {value.low_bits(field.bits)});"
        target = unwrap(target)
        if target.get("type") != "field":
            raise UnsupportedError(f"assignment to '{target.get('op') or target.get('type')}'")
        name = (target["value"][0], target["value"][1])
        return f"{self.storage.lvalue(name)} = {value.low_bits(self.storage.field(name).bits)};"

    def width(self, node: Json) -> int:
        """The declared width of a field or a lookahead."""
        if in_header := self.header_field(node):
            return in_header[1].bits
        node = unwrap(node)
        if node.get("type") == "lookahead":
            return int(node["value"][1])
        if node.get("type") == "field":
            return self.storage.field((node["value"][0], node["value"][1])).bits
        raise UnsupportedError(f"'{node.get('op') or node.get('type')}' where a field is needed")

    def value(self, node: Json) -> Value:
        if in_header := self.header_field(node):
            return self._read_header(*in_header)
        node = unwrap(node)
        if "op" in node:
            return self._operation(node)
        kind, content = node["type"], node["value"]
        if kind == "field":
            name = (content[0], content[1])
            field = self.storage.field(name)
            return stored(self.storage.lvalue(name), field.bits, field.signed)
        if kind in ("hexstr", "bool"):
            return constant(int(content, 16) if kind == "hexstr" else int(content))
        if kind in ("runtime_data", "local"):
            return stored(f"arg->{self._parameters[content].name}", self._parameters[content].bits)
        if kind == "lookahead":
            return stored(f"load_bits(cursor, {content[0]}, {content[1]})", content[1])
        if kind == "union_stack_field":
            raise UnsupportedError("'last' on a stack of header unions")
        raise UnsupportedError(f"operand of type '{kind}'")

    def _operation(self, node: Json) -> Value:
        op = node["op"]
        if op in _CONDITIONS:
            return stored(self.condition(node), 1)
        if op == "b2d":
            return stored(self.condition(node["right"]), 1)
        if op in ("size_stack", "last_stack_index"):
            depth = stored(self._stack_depth(node["right"]["value"]), 8)
            return depth if op == "size_stack" else _arithmetic("-", depth, constant(1))
        right = self.value(node["right"])
        if op == "~":
            return Value(~right.high, ~right.low, lambda width: f"~{right.modulo(width)}")
        left = constant(0) if node["left"] is None else self.value(node["left"])
        if op == "?":
            test = self.condition(node["cond"])
            bounds = min(left.low, right.low), max(left.high, right.high)
            return Value(*bounds, lambda width: f"({test} ? {left.modulo(width)} : {right.modulo(width)})")
        if op == "&":
            return _masked(left, right)
        if op in ("+", "-", "*", "|", "^"):
            return _arithmetic(op, left, right)
        if op in ("<<", ">>"):
            return _shifted(op, left, right)
        if op in ("/", "%"):
            return _divided(op, left, right)
        if op == "two_comp_mod":
            return stored(left.low_bits(right.high), right.high, signed=True)
        if op == "usat_cast":
            return _saturated(left, 0, (1 << right.high) - 1)
        if op == "sat_cast":
            return _saturated(left, -(1 << right.high - 1), (1 << right.high - 1) - 1)
        raise UnsupportedError(f"operator '{op}'")

    def condition(self, node: Json) -> str:
        """C for a boolean, in parentheses or a call."""
        node = unwrap(node)
        op = node.get("op")
        if op in ("and", "or"):
            return f"({self.condition(node['left'])} {'&&' if op == 'and' else '||'} {self.condition(node['right'])})"
        if op == "not":
            return f"(!{self.condition(node['right'])})"
        if op == "d2b":
            return self.condition(node["right"])
        if op == "valid":
            return f"header_valid(p, {self.header(node['right']).id})"
        if op == "valid_union":
            members = self.union(node["right"])
            return f"({' || '.join(f'header_valid(p, {self.storage.header_id(member)})' for member in members)})"
        if op in ("==", "!=") and all(varbits := [self.varbit(node[side]) for side in ("left", "right")]):
            return f"(varbit_equal(p, {varbits[0]}, {varbits[1]}) {op} true)"
        if op in COMPARISONS:
            left, right = self.value(node["left"]), self.value(node["right"])
            return f"({left.exact(right)} {op} {right.exact(left)})"
        return f"({self.value(node).exact()} != 0)"

"""The statements of actions: one small function for each primitive of p4c's JSON."""

from collections.abc import Callable

from p4vs_compiler import c_text
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.expressions import Expressions, stored
from p4vs_compiler.layout import Layout, lay_out
from p4vs_compiler.program import PAUSE, PRIMITIVE_NAMES, Json, as_field, is_header
from p4vs_compiler.storage import Storage

_CELLS_THAT_STAY_CACHED = 1024
_P4_NAMES = PRIMITIVE_NAMES | {
    "assign_union_stack": "assignment to a stack of header unions",
    PAUSE: f"{PAUSE} outside the apply block of ingress",
}


def _assign(code: Expressions, target: Json, source: Json) -> str:
    return code.assign(target, code.value(source))


def _assign_varbit(code: Expressions, target: Json, source: Json) -> str:
    found, to, origin = code.header_field(target), code.varbit(target), code.varbit(source)
    if not (found and to and origin):
        raise UnsupportedError("assignment of a varbit that is not a field")
    # A variable is kept as a header, and must be valid to hold anything.
    is_variable = found[0].like.name in code.program.varbit_variables
    return f"header_add(p, {found[0].id}); " * is_variable + f"varbit_copy(p, {to}, {origin});"


def _assign_union(code: Expressions, target: Json, source: Json) -> str:
    members = zip(code.union(target), code.union(source), strict=True)
    return " ".join(f"header_copy(p, {', '.join(map(code.storage.header_id, pair))});" for pair in members)


def _cell(code: Expressions, kind: str, array: Json, index: Json) -> tuple[str, str]:
    """C for an array's cell, and for whether the index is inside the array."""
    declared = code.program.arrays[kind][array["value"]]
    at = code.value(index).low_bits(64)
    return f"{code.storage.global_name(kind, array['value'])}[{at}]", f"{at} < {declared['size']}"


def _count(code: Expressions, counter: Json, index: Json) -> str:
    cell, inside = _cell(code, "counter", counter, index)
    is_large = code.program.counters[counter["value"]]["size"] > _CELLS_THAT_STAY_CACHED
    return f"if ({inside}) {'p4_count_late' if is_large else 'p4_count'}(&{cell}, p->length);"


def _register_read(code: Expressions, target: Json, register: Json, index: Json) -> str:
    cell, inside = _cell(code, "register", register, index)
    bits = code.program.registers[register["value"]]["bitwidth"]
    return f"if ({inside}) {code.assign(target, stored(cell, bits))}"


def _register_write(code: Expressions, register: Json, index: Json, value: Json) -> str:
    cell, inside = _cell(code, "register", register, index)
    bits = code.program.registers[register["value"]]["bitwidth"]
    return f"if ({inside}) {cell} = {code.value(value).low_bits(bits)};"


def marking(code: Expressions, meter: Json, cell: str, target: Json) -> str:
    units = "p->length" if meter["type"] == "bytes" else "1"
    return code.assign(target, stored(f"p4_meter_execute(&{cell}, {units}, clock_now())", 2))


def _execute_meter(code: Expressions, meter: Json, index: Json, target: Json) -> str:
    cell, inside = _cell(code, "meter", meter, index)
    return f"if ({inside}) {marking(code, code.program.meters[meter['value']], cell, target)}"


def _pass_again(code: Expressions, field_list: Json) -> str:
    return f"p->common.field_list = {code.program.field_list_number(field_list)};"


def _extern_call(code: Expressions, extern: Json, operands: list[Json]) -> str:
    """A result goes through a variable, since its field may be bits of a header."""
    before, arguments, after = [], ["&p->common"], []
    for number, (direction, operand) in enumerate(zip(extern["directions"], operands, strict=True)):
        if is_header(operand):
            arguments.append(f"header_data(p, {code.header(operand).id})")
        elif direction == "in":
            arguments.append(code.value(operand).exact())
        else:
            target, name = as_field(operand), f"result{number}"
            bits = code.width(target)
            start = code.value(target).low_bits(bits) if direction == "inout" else "0"
            before.append(f"{c_text.unsigned_type(bits)} {name} = {start};")
            arguments.append(f"&{name}")
            after.append(code.assign(target, stored(name, 8 * c_text.storage_bytes(bits, name))))
    return " ".join(["{", *before, f"{extern['name']}({', '.join(arguments)});", *after, "}"])


def _hash(code: Expressions, target: Json, base: Json, calculation: Json, size: Json) -> str:
    result = f"{code.storage.global_name('calculate', calculation['value'])}(p)"
    offset = f"remainder_of({result}, {code.value(size).exact()})"
    return code.assign(target, stored(f"({code.value(base).low_bits(64)} + {offset})", 128))


def _stack(code: Expressions, stack: Json) -> str:
    if stack["value"] in code.program.union_stacks:
        raise UnsupportedError("push_front or pop_front on a stack of header unions", stack["value"])
    elements = code.program.stacks[stack["value"]]
    first = code.storage.header_id(elements[0])
    return f"(struct stack){{{code.storage.stack_id(stack['value'])}, {first}, {len(elements)}}}"


_PRIMITIVES: dict[str, Callable[..., str]] = {
    "assign": _assign,
    "modify_field": _assign,
    "set": _assign,
    "assign_VL": _assign_varbit,
    "assign_union": _assign_union,
    "count": _count,
    "register_read": _register_read,
    "register_write": _register_write,
    "modify_field_with_hash_based_offset": _hash,
    "execute_meter": _execute_meter,
    "recirculate": _pass_again,
    "resubmit": _pass_again,
    "truncate": lambda code, length: f"packet_truncate(&p->common, {code.value(length).low_bits(32)});",
    "add_header": lambda code, header: f"header_add(p, {code.header(header).id});",
    "remove_header": lambda code, header: f"header_remove(p, {code.header(header).id});",
    "assign_header": lambda code, to, source: f"header_copy(p, {code.header(to).id}, {code.header(source).id});",
    "assign_header_stack": lambda code, to, source: f"stack_copy(p, {_stack(code, to)}, {_stack(code, source)});",
    "push": lambda code, stack, count: f"stack_push(p, {_stack(code, stack)}, {code.value(count).exact()});",
    "pop": lambda code, stack, count: f"stack_pop(p, {_stack(code, stack)}, {code.value(count).exact()});",
    "mark_to_drop": lambda *_: "mark_to_drop(p);",
    "drop": lambda *_: "mark_to_drop(p);",
    "exit": lambda _: "return P4_EXIT;",
    "_jump": lambda _, to: f"goto step{int(to['value'], 16)};",
    "_jump_if_zero": lambda code, test, to: f"if (!{code.condition(test)}) goto step{int(to['value'], 16)};",
}


def statement(code: Expressions, primitive: Json, where: str) -> str:
    op = primitive["op"]
    if op in code.program.externs:
        return _extern_call(code, code.program.externs[op], primitive["parameters"])
    if op not in _PRIMITIVES:
        raise UnsupportedError(_P4_NAMES.get(op, op), where)
    return _PRIMITIVES[op](code, *primitive["parameters"])


def event_of_drop(primitives: list[Json]) -> Json | None:
    """The index, if these start with a count in `events` and then a drop. The runtime takes that for the reason."""
    match primitives[:2]:
        case [{"op": "count", "parameters": [{"value": "events"}, dict(index)]}, {"op": "mark_to_drop" | "drop"}]:
            return index
    return None


def action_name(storage: Storage, action: Json) -> str:
    return storage.names.name(("action", action["id"]), f"action_{action['name']}")


def parameter_layout(action: Json) -> Layout:
    names = c_text.Namespace()
    return lay_out((names.name(item["name"], f"a_{item['name']}"), item["bitwidth"]) for item in action["runtime_data"])


def action_function(storage: Storage, action: Json) -> list[str]:
    name, parameters = action_name(storage, action), parameter_layout(action)
    code = Expressions(storage, parameters)
    primitives = action["primitives"]
    targets = {int(item["parameters"][-1]["value"], 16) for item in primitives if item["op"].startswith("_jump")}
    declaration, body = [], []
    if parameters.members:
        declaration = c_text.block(f"struct P4_ALIASED {name}", parameters.declarations(), "};")
        body.append(f"const struct {name} *arg P4_UNUSED = data;")
    for step in range(len(primitives) + 1):
        body += [f"step{step}:"] if step in targets else []
        if event := event_of_drop(primitives[step:]):
            body.append(f"packet_name_drop(&p->common, {code.value(event).low_bits(32)});")
        body.append(statement(code, primitives[step], action["name"]) if primitives[step:] else "return P4_CONTINUE;")
    return declaration + c_text.block(f"P4_FUNCTION bool {name}(P4_ACTION_PARAMETERS)", body)

"""Shows that a stretch of a control keeps to one *row* of its registers, so that other rows need not wait for it.

Row r of a register is the cells from r * width on. It holds if every index is `(FIELD << n) + c`, for one metadata
field that the stretch leaves alone, with one n for each register and c below 2 ** n.
"""

from typing import NamedTuple

from p4vs_compiler.graph import has_branches
from p4vs_compiler.program import FieldName, Json, Program, fields_named_in, unwrap, walk

_REGISTER_AT = {"register_read": 1, "register_write": 0}  # the index follows
# An index that wraps at 32 bits then keeps the low bits of its row, which choose the guard.
_INDEX_MASK, _MOST_SHIFT = (1 << 32) - 1, 16


class Index(NamedTuple):
    field: FieldName
    shift: int = 0
    offset: int = 0


def _index(node: Json, known: dict[FieldName, Index | None]) -> Index | None:
    node = unwrap(node)
    if node.get("type") == "field":
        name = (node["value"][0], node["value"][1])
        return known.get(name, Index(name))
    if node.get("op") not in ("&", "<<", "+") or (right := unwrap(node["right"])).get("type") != "hexstr":
        return None
    left, number = _index(node["left"], known), int(right["value"], 16)
    if not left or number < 0:
        return None
    if node["op"] == "&":
        return left if number & _INDEX_MASK == _INDEX_MASK else None
    if node["op"] == "+":
        return left._replace(offset=left.offset + number)
    return Index(left.field, left.shift + number, left.offset << number) if left.shift + number <= _MOST_SHIFT else None


def _written(step: Json) -> set[FieldName]:
    if step["op"] in ("count", "register_write"):
        return set()
    return fields_named_in(step["parameters"][-1:] if step["op"] == "execute_meter" else step["parameters"][:1])


def _accesses(action: Json) -> list[tuple[str, Index | None]]:
    accesses, known = [], dict[FieldName, Index | None]()
    for step in action["primitives"]:
        operands = step["parameters"]
        if (at := _REGISTER_AT.get(step["op"])) is not None:
            accesses.append((operands[at]["value"], _index(operands[at + 1], known)))
        is_known = step["op"] == "assign" and not has_branches(action["primitives"])
        known |= dict.fromkeys(_written(step), _index(operands[1], known) if is_known else None)
    return accesses


def row_field(program: Program, nodes: list[Json], shifts: dict[str, int]) -> FieldName | None:
    """The field that names the row in these nodes. `shifts` has each register's n so far, and gains the new ones."""
    actions = [program.actions[number] for node in nodes for number in node.get("action_ids", [])]
    fields = set()
    for register, index in (access for action in actions for access in _accesses(action)):
        if not index or index.offset >> index.shift or shifts.setdefault(register, index.shift) != index.shift:
            return None
        fields.add(index.field)
    if len(fields) != 1:
        return None
    field = fields.pop()
    written = fields_named_in([program.meters.get(node.get("direct_meters") or "") for node in nodes])
    written.update(*(_written(step) for action in actions for step in action["primitives"]))
    written_whole = any(item.get("type") == "header" and item["value"] == field[0] for item in walk(actions))
    return None if field in written or written_whole or not program.headers[field[0]].is_metadata else field

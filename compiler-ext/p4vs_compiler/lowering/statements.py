"""The primitives of p4c's JSON, one method each."""

from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.calls import Call
from p4vs_compiler.lowering.expressions import Expressions, field_named_by, header_named_by
from p4vs_compiler.lowering.variables import assignment
from p4vs_compiler.lowering.words import ONE, ZERO, choose, compare, literal
from p4vs_compiler.program import PRIMITIVE_NAMES, Json, as_field, is_header
from p4vs_compiler.storage import STANDARD

_DROP_PORT = 511
_P4_NAMES = PRIMITIVE_NAMES | {
    "generate_digest": "digest",
    "assign_VL": "assignment to a varbit",
    "assign_header_stack": "assignment to a header stack",
}


class Statements:
    def __init__(self, code: Expressions) -> None:
        self._out, self._code, self._variables = code.out, code, code.variables

    def write(self, primitive: Json, where: str) -> None:
        op = primitive["op"]
        self._variables.release_temporaries()
        if extern := self._variables.program.externs.get(op):
            return self._extern(extern, primitive["parameters"])
        method = getattr(self, f"_op_{'assign' if op in ('set', 'modify_field') else op}", None)
        if method is None:
            raise UnsupportedError(_P4_NAMES.get(op, op), where)
        method(*primitive["parameters"])
        return None

    def name_drop(self, event: Json) -> None:
        self._variables.release_temporaries()
        call = self._call()
        call.make(f"packet_name_drop(packet, {call.argument(self._code.value(event))});")

    def _op_assign(self, target: Json, source: Json) -> None:
        self._store(target, self._code.value(source))

    def _op_mark_to_drop(self, *_: Json) -> None:
        for field, value in (("egress_spec", _DROP_PORT), ("mcast_grp", 0)):
            self._out.emit(*self._variables.write((STANDARD, field), integers.constant(value)))

    _op_drop = _op_mark_to_drop

    def _op_exit(self) -> None:
        self._out.jump(self._out.end)

    def _op_add_header(self, node: Json) -> None:
        name = header_named_by(node)
        header, validity = self._variables.headers[name], self._variables.validity(name)
        with self._out.only_if(compare(validity, "==", ZERO), f"add_{header.name}"):
            self._out.emit(*(f"hdr.{part}.setValid();" for part in header.fixed_part), assignment(validity, ONE))
            for field in header.pieces:
                self._out.emit(*self._variables.write((name, field), integers.constant(0)))

    def _op_remove_header(self, node: Json) -> None:
        name = header_named_by(node)
        self._out.emit(*(f"hdr.{part}.setInvalid();" for part in self._variables.headers[name].instances))
        self._out.emit(assignment(self._variables.validity(name), ZERO))

    def _op_assign_header(self, target: Json, source: Json) -> None:
        to, origin = header_named_by(target), header_named_by(source)
        if self._variables.headers[to].tail:
            raise UnsupportedError("assignment to a header with a varbit", to)
        with self._out.only_if(self._variables.is_valid(origin), f"copy_{origin}"):
            self._op_add_header(target)
            for field in self._variables.headers[to].pieces:
                self._out.emit(*self._variables.write((to, field), self._variables.read((origin, field))))
        with self._out.only_if(f"(!{self._variables.is_valid(origin)})", f"remove_{to}"):
            self._op_remove_header(target)

    def _shift_stack(self, stack: Json, by: int) -> None:
        elements = [
            {"type": "header", "value": header.name} for header in self._variables.program.stacks[stack["value"]]
        ]
        for to in sorted(range(len(elements)), reverse=by > 0):
            if 0 <= to - by < len(elements):
                self._op_assign_header(elements[to], elements[to - by])
            else:
                self._op_remove_header(elements[to])
        depth, size = self._variables.depth(stack["value"]), len(elements)
        overruns = compare(depth, ">", literal(max(size - by, 0))) if by > 0 else compare(depth, "<", literal(-by))
        self._out.emit(assignment(depth, choose(overruns, literal(size * (by > 0)), depth + literal(min(by, size)))))

    def _op_push(self, stack: Json, count: Json) -> None:
        self._shift_stack(stack, int(count["value"], 16))

    def _op_pop(self, stack: Json, count: Json) -> None:
        self._shift_stack(stack, -int(count["value"], 16))

    def _op_p4vs_pause(self) -> None:
        """Packets run one at a time."""

    def _call(self) -> Call:
        return Call(self._out, self._variables)

    def _store(self, target: Json, value: integers.Integer) -> None:
        self._out.emit(*self._variables.write(field_named_by(target), value))

    def _cell(self, call: Call, kind: str, array: Json, index: Json) -> tuple[str, str]:
        """C for an array's cell, and a test that the index is inside the array."""
        at, name = call.argument(self._code.value(index)), array["value"]
        size = self._variables.program.arrays[kind][name]["size"]
        return f"{self._variables.storage.global_name(kind, name)}[{at}]", f"if ({at} < {size})"

    def _op_count(self, counter: Json, index: Json) -> None:
        cell, if_inside = self._cell(call := self._call(), "counter", counter, index)
        call.make(f"{if_inside} p4_count(&{cell}, meta->std_packet_length);")

    def _read_into(self, target: Json, call: Call, if_inside: str, source: str) -> None:
        name, value = call.result(self._code.width(target), self._code.value(target))
        call.make(f"{if_inside} {name} = {source};")
        self._store(target, value)

    def _op_register_read(self, target: Json, register: Json, index: Json) -> None:
        cell, if_inside = self._cell(call := self._call(), "register", register, index)
        self._read_into(target, call, if_inside, cell)

    def _op_register_write(self, register: Json, index: Json, source: Json) -> None:
        cell, if_inside = self._cell(call := self._call(), "register", register, index)
        bits = self._variables.program.registers[register["value"]]["bitwidth"]
        call.make(f"{if_inside} {cell} = {call.argument(integers.field_of(self._code.value(source), 0, bits))};")

    def _op_execute_meter(self, meter: Json, index: Json, target: Json) -> None:
        cell, if_inside = self._cell(call := self._call(), "meter", meter, index)
        units = "meta->std_packet_length" if self._variables.program.meters[meter["value"]]["type"] == "bytes" else 1
        self._read_into(target, call, if_inside, f"p4_meter_execute(&{cell}, {units}, clock_now())")

    def _op_modify_field_with_hash_based_offset(self, target: Json, base: Json, calculation: Json, size: Json) -> None:
        hashed = self._variables.program.calculations[calculation["value"]]
        offset = self._call().calculate(hashed, self._code.value(size))
        self._store(target, integers.add(self._code.value(base), offset))

    def _op_truncate(self, length: Json) -> None:
        call = self._call()
        call.make(f"packet_truncate(packet, {call.argument(self._code.value(length))});")

    def _op_recirculate(self, field_list: Json) -> None:
        self._call().make(f"packet->field_list = {self._variables.program.field_list_number(field_list)};")

    _op_resubmit = _op_recirculate

    def _extern(self, extern: Json, operands: list[Json]) -> None:
        call, arguments, results = self._call(), ["packet"], []
        for direction, operand in zip(extern["directions"], operands, strict=True):
            if is_header(operand):
                arguments.append(call.header(header_named_by(operand)))
            elif direction == "in":
                arguments.append(call.argument(self._code.value(operand)))
            else:
                target = as_field(operand)
                name, value = call.result(
                    self._code.width(target), self._code.value(target) if direction == "inout" else None
                )
                arguments.append(f"&{name}")
                results.append((target, value))
        call.make(f"{extern['name']}({', '.join(arguments)});")
        for target, value in results:
            self._store(target, value)

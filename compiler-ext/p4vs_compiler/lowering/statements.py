"""The primitives of p4c's JSON, one method each."""

from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.blocks import Writer
from p4vs_compiler.lowering.expressions import Expressions, field_named_by, header_named_by
from p4vs_compiler.lowering.variables import STANDARD, assignment
from p4vs_compiler.lowering.words import ONE, ZERO, compare, literal
from p4vs_compiler.program import PRIMITIVE_NAMES, Json, Program

_DROP_PORT = 511
_P4_NAMES = PRIMITIVE_NAMES | {
    "modify_field_with_hash_based_offset": "hash",
    "generate_digest": "digest",
    "assign_VL": "assignment to a varbit",
    "assign_header_stack": "assignment to a header stack",
    "push": "push_front",
    "pop": "pop_front",
}


def indirect_counters(program: Program) -> list[str]:
    return [name for name, counter in program.counters.items() if not counter["is_direct"]]


class Statements:
    def __init__(self, out: Writer, code: Expressions) -> None:
        self._out, self._code, self._variables = out, code, code.variables

    def write(self, primitive: Json, where: str) -> None:
        op = primitive["op"]
        method = getattr(self, f"_op_{'assign' if op in ('set', 'modify_field') else op}", None)
        if method is None:
            raise UnsupportedError(_P4_NAMES.get(op, op), where)
        method(*primitive["parameters"])

    def _op_assign(self, target: Json, source: Json) -> None:
        self._out.emit(*self._variables.write(field_named_by(target), self._code.value(source)))

    def _op_mark_to_drop(self, *_: Json) -> None:
        for field, value in (("egress_spec", _DROP_PORT), ("mcast_grp", 0)):
            self._out.emit(*self._variables.write((STANDARD, field), integers.constant(value)))

    _op_drop = _op_mark_to_drop

    def _op_exit(self) -> None:
        self._out.jump(None)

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
        if self._variables.headers[to].chunks:
            raise UnsupportedError("assignment to a header with a varbit", to)
        with self._out.only_if(self._variables.is_valid(origin), f"copy_{origin}"):
            self._op_add_header(target)
            for field in self._variables.headers[to].pieces:
                self._out.emit(*self._variables.write((to, field), self._variables.read((origin, field))))
        with self._out.only_if(f"(!{self._variables.is_valid(origin)})", f"remove_{to}"):
            self._op_remove_header(target)

    def _call(self, extern: str, arrays: list[str], array: Json, index: Json) -> None:
        self._out.emit(
            assignment(self._variables.member("object"), literal(arrays.index(array["value"]))),
            assignment(self._variables.member("index"), self._code.value(index).word(0)),
            f"{extern}(meta);  // {array['value']}",
        )

    def _op_count(self, counter: Json, index: Json) -> None:
        self._call("p4vs_count", indirect_counters(self._variables.program), counter, index)

    def _fill_cell(self, source: Json, bits: int) -> None:
        value = integers.field_of(self._code.value(source), 0, bits)
        self._out.emit(*(assignment(word, value.word(i)) for i, word in enumerate(self._variables.cell())))

    def _op_register_read(self, target: Json, register: Json, index: Json) -> None:
        self._fill_cell(target, self._variables.program.registers[register["value"]]["bitwidth"])  # for a bad index
        self._call("p4vs_register_read", list(self._variables.program.registers), register, index)
        cell = integers.from_words(self._variables.cell())
        self._out.emit(*self._variables.write(field_named_by(target), cell))

    def _op_register_write(self, register: Json, index: Json, source: Json) -> None:
        self._fill_cell(source, self._variables.program.registers[register["value"]]["bitwidth"])
        self._call("p4vs_register_write", list(self._variables.program.registers), register, index)

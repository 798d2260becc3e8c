"""Work that the lowered program leaves to C. Each piece is a function that `p4vs_call` finds by its number.

t4p4s passes no arguments safely, so values go to and fro in the metadata's `cell` words.
"""

from p4vs_compiler import c_text
from p4vs_compiler.calculations import algorithm_of, hashing
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.blocks import Writer
from p4vs_compiler.lowering.integers import Integer
from p4vs_compiler.lowering.variables import Variables, assignment
from p4vs_compiler.lowering.words import WORD_BITS, Word, literal, words_for
from p4vs_compiler.program import FieldName, Json


def joined(words: list[Word]) -> str:
    """C for the value of members of the metadata, lowest word first."""
    parts = (f"(u128){word.text.replace('.', '->')} << {WORD_BITS * index}" for index, word in enumerate(words))
    return f"({' | '.join(parts)})" if len(words) > 1 else words[0].text.replace(".", "->")


class Call:
    """One call. Give it arguments and results, which it names in C, and then make it."""

    def __init__(self, out: Writer, variables: Variables) -> None:
        self._out, self._variables = out, variables
        self._words_used = 0
        self._before: list[str] = []
        self._after: list[str] = []

    def _cells(self, bits: int) -> list[Word]:
        first, self._words_used = self._words_used, self._words_used + words_for(bits)
        return self._variables.cells(self._words_used)[first:]

    def argument(self, value: Integer) -> str:
        if (number := value.as_constant()) is not None:
            return c_text.literal(number, 128 if number >> 64 else 64)
        cells = self._cells(min(value.unsigned_bits(), c_text.MAX_BITS))
        self._out.emit(*(assignment(cell, value.word(index)) for index, cell in enumerate(cells)))
        return joined(cells)

    def result(self, bits: int, start: Integer | None = None) -> tuple[str, Integer]:
        """A C variable, and its value after the call."""
        first = self.argument(start) if start else "0"
        name, cells = f"result{len(self._before)}", self._cells(bits)
        self._before.append(f"{c_text.unsigned_type(bits)} {name} = {first};")
        self._after += [f"{joined([cell])} = {name} >> {WORD_BITS * index};" for index, cell in enumerate(cells)]
        return name, integers.field_of(integers.from_words(cells), 0, bits)

    def header(self, name: str) -> str:
        """C for its bytes, or NULL."""
        return f"header_bytes_of(packet, {self._variables.header_number(self._variables.headers[name].instances[0])})"

    def make(self, *statements: str) -> None:
        body, calls = (*self._before, *statements, *self._after), self._variables.calls
        number = calls.setdefault(body, len(calls))
        self._out.emit(assignment(self._variables.member("object"), literal(number)), "p4vs_call(meta);")

    def _hashed(self, item: Json) -> tuple[str, int]:
        if item["type"] == "hexstr":
            value = c_text.literal(int(item["value"], 16), 128)
            return f"hash_input_append(&input, {value}, {item['bitwidth']});", item["bitwidth"]
        if item["type"] != "field":
            raise UnsupportedError(f"'{item['type']}' as the input of a hash")
        name: FieldName = (item["value"][0], item["value"][1])
        bits = self._variables.bits(name)
        if name[0] not in self._variables.headers or name[1] == "$valid$":
            value = joined(self._variables.read(name).words(words_for(bits)))
            return f"hash_input_append(&input, {value}, {bits});", bits
        header, offset = self.header(name[0]), self._variables.program.headers[name[0]].field(name[1]).offset
        return f"if ({header}) hash_input_append(&input, load_bits({header}, {offset}, {bits}), {bits});", bits

    def calculate(self, calculation: Json, modulus: Integer | None = None) -> Integer:
        algorithm = algorithm_of(calculation)
        appends = [self._hashed(item) for item in calculation["input"] if item["type"] != "payload"]
        hashed = f"hash_{algorithm}(&input)"
        hashed = f"remainder_of({hashed}, {self.argument(modulus)})" if modulus else hashed
        name, value = self.result(64)
        self.make(*hashing(calculation, appends, "add_payload(&input, packet);"), f"{name} = {hashed};")
        return value


def call_functions(variables: Variables) -> list[str]:
    lines = []
    for body, number in variables.calls.items():
        lines += c_text.block(f"static void call{number}(LOWERED_CALL_PARAMETERS)", body)
    names = [*(f"call{number}," for number in variables.calls.values()), "NULL,"]
    return lines + c_text.block("static void (*const lowered_calls[])(LOWERED_CALL_PARAMETERS) =", names, "};")

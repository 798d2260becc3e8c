"""Where each field lives. All but header fields are 32-bit members of one struct, which the glue reads too.

t4p4s overruns narrower metadata, and swaps the bytes of a local variable that is assigned to a field.
"""

import re

from p4vs_compiler import c_text
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.headers import LoweredHeader
from p4vs_compiler.lowering.integers import Integer
from p4vs_compiler.lowering.words import ONE, WORD_BITS, ZERO, Word, compare, low_bits, words_for
from p4vs_compiler.program import FieldName, Program
from p4vs_compiler.storage import STANDARD, Storage

_GLUE_MEMBERS = (
    *("std_ingress_port", "std_packet_length", "std_egress_spec", "std_egress_port", "std_mcast_grp"),
    *("std_egress_rid", "std_instance_type", "headers_moved", "object", "index", "table_hit", "table_action"),
    *("table_colour", "held_at"),
    *(f"std_{control}_global_timestamp_from{at}" for control in ("ingress", "egress") for at in (0, WORD_BITS)),
)


class Variables:
    def __init__(self, program: Program) -> None:
        self.program, self.storage = program, Storage(program)
        self._names = c_text.Namespace()
        self.members = dict.fromkeys(_GLUE_MEMBERS)
        self.data_words = 1
        self.calls: dict[tuple[str, ...], int] = {}  # the number of each C function, by its body
        self.headers_in_c: list[str] = []
        self._temporaries = 0
        self.headers = {
            header.name: LoweredHeader(header, self._names.name(("header", header.name), header.name))
            for header in program.packet_headers
        }

    def member(self, name: str, bits: int = WORD_BITS) -> Word:
        self.members[name] = None
        return Word(f"meta.{name}", low_bits(bits).ones)

    def data(self, count: int) -> list[Word]:
        """Words in which the glue gives an action's parameters, or bytes of the frame."""
        self.data_words = max(self.data_words, count)
        return [Word(f"meta.data{index}") for index in range(count)]

    def cells(self, count: int) -> list[Word]:
        """Words in which values go to and from C."""
        return [self.member(f"cell{index}") for index in range(count)]

    def temporary(self, ones: int) -> Word:
        """It lasts until release_temporaries()."""
        self._temporaries += 1
        return Word(self.member(f"temporary{self._temporaries}").text, ones)

    def release_temporaries(self) -> None:
        self._temporaries = 0

    def header_number(self, instance: str) -> int:
        """By which the glue knows a header of the lowered program."""
        if instance not in self.headers_in_c:
            self.headers_in_c.append(instance)
        return self.headers_in_c.index(instance)

    def validity(self, header: str) -> Word:
        """A copy of isValid(): p4c would move a method's result into a local variable."""
        return self.member(f"valid_{self.headers[header].name}", 1)

    def is_valid(self, header: str) -> str:
        return compare(self.validity(header), "==", ONE)

    def depth(self, stack: str) -> Word:
        return self.member(self._names.name(("stack", stack), f"depth_{stack}"))

    def bits(self, name: FieldName) -> int:
        if name[1] == "$valid$":
            return 1
        field = self.program.headers[name[0]].field(name[1])
        if field.varbit or field.signed:
            raise UnsupportedError("a varbit used as a value" if field.varbit else "a signed field", ".".join(name))
        return field.bits

    def metadata_words(self, name: FieldName) -> list[Word]:
        # p4c turns `meta.key.port` into `metadata_t._key_port7`.
        flattened = re.fullmatch(r"\w+\._(\w+?)\d+", name[1])
        wish = flattened[1] if flattened else name[1] if name[0] == "scalars" else "_".join(name)
        wish, bits = f"std_{name[1]}" if name[0] == STANDARD else f"m_{wish}", self.bits(name)
        return [
            self.member(self._names.name((name, at), f"{wish}_from{at}" if bits > WORD_BITS else wish), bits - at)
            for at in range(0, bits, WORD_BITS)
        ]

    def read(self, name: FieldName) -> Integer:
        if name[0] not in self.headers:
            return integers.from_words(self.metadata_words(name))
        if name[1] == "$valid$":
            return integers.from_words([self.validity(name[0])])
        header, words = self.headers[name[0]], [ZERO] * words_for(self.bits(name))
        for piece in header.pieces[name[1]]:
            text = f"hdr.{header.name}.{piece.name}"
            word = Word(text if piece.bits == WORD_BITS else f"(bit<32>){text}", low_bits(piece.bits).ones)
            words[piece.lowest // WORD_BITS] |= word << piece.lowest % WORD_BITS
        return integers.from_words(words)

    def _places(self, name: FieldName) -> list[tuple[str, int, int, str]]:
        """The text, lowest bit, width and cast of each part of a field."""
        bits = self.bits(name)
        if name[0] not in self.headers:
            words = enumerate(self.metadata_words(name))
            return [(word.text, WORD_BITS * i, min(WORD_BITS, bits - WORD_BITS * i), "") for i, word in words]
        header = self.headers[name[0]]
        return [
            (f"hdr.{header.name}.{piece.name}", piece.lowest, piece.bits, f"(bit<{piece.bits}>)" * (piece.bits < 32))
            for piece in header.pieces[name[1]]
        ]

    def write(self, name: FieldName, value: Integer) -> list[str]:
        places, lines = self._places(name), []
        words = [integers.field_of(value, lowest, bits).word(0) for _, lowest, bits, _ in places]
        for index, word in enumerate(words):
            if any(re.search(rf"{re.escape(text)}\b", word.text) for text, *_ in places[:index]):
                words[index] = self.member(f"saved{index}")  # before the part that it reads is overwritten
                lines.append(assignment(words[index], word))
        return lines + [f"{text} = {cast}{word.text};" for (text, *_, cast), word in zip(places, words, strict=True)]


def assignment(target: Word, value: Word) -> str:
    return f"{target.text} = {value.text};"

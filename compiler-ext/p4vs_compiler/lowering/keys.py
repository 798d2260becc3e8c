"""A table's key. The glue reads it straight from the metadata: t4p4s would fetch it a field at a time."""

import re

from p4vs_compiler import c_text
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.blocks import Writer
from p4vs_compiler.lowering.expressions import Expressions
from p4vs_compiler.lowering.variables import Variables
from p4vs_compiler.lowering.words import Word, words_for
from p4vs_compiler.tables import Table


def key_words(variables: Variables, table: Table) -> list[list[tuple[Word, Word]]]:
    """For each word of each field, the member that the glue reads and the value that it must hold."""
    fields = []
    for number, (part, member) in enumerate(zip(table.json["key"], table.key.members, strict=True)):
        value = Expressions(variables, Writer()).field((part["target"][0], part["target"][1]))
        if part.get("mask") is not None:
            value = integers.bitwise_and(value, integers.constant(int(part["mask"], 16)))
        fields.append(
            [
                (word if re.fullmatch(r"meta\.\w+", word.text) else variables.member(f"key{number}_{index}"), word)
                for index, word in enumerate(value.words(words_for(member.bits)))
            ]
        )
    return fields


def key_function(variables: Variables, table: Table) -> list[str]:
    """C that packs the key as the runtime lays it out."""
    terms: list[list[str]] = [[] for _ in range(table.key.words)]
    for member, words in zip(table.key.members, key_words(variables, table), strict=True):
        for index, (place, _) in enumerate(words):
            at, shift = divmod(8 * member.offset + 32 * index, 64)
            terms[at].append(f"(u64){place.text.replace('.', '->')}" + f" << {shift}" * bool(shift))
    head = f"static void {table.c_name}_key(const struct lowered_metadata *meta P4_UNUSED, p4_word *key P4_UNUSED)"
    return c_text.block(head, (f"key[{at}] = {' | '.join(word) or 0};" for at, word in enumerate(terms)))

"""Hashes and checksums over lists of fields."""

from collections.abc import Iterator
from itertools import groupby

from p4vs_compiler import c_text
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.expressions import Expressions, constant, stored
from p4vs_compiler.program import Json
from p4vs_compiler.storage import Storage

_ALGORITHMS = ("crc16", "crc32", "csum16", "identity", "xor16")


def _append(expressions: Expressions, item: Json) -> tuple[str, int]:
    """The statement that adds one input, and the most bits that it adds."""
    if item["type"] == "hexstr":
        bits = item["bitwidth"]
        return f"hash_input_append(&input, {constant(int(item['value'], 16)).low_bits(bits)}, {bits});", bits
    if item["type"] != "field":
        raise UnsupportedError(f"'{item['type']}' as the input of a hash")
    in_header = expressions.header_field(item)
    if in_header and (varbit := expressions.varbit(item)):
        return f"hash_input_append_varbit(&input, p, {varbit});", 8 * in_header[0].like.max_bytes
    bits = expressions.width(item)
    statement = f"hash_input_append(&input, {expressions.value(item).low_bits(bits)}, {bits});"
    return (f"if (header_valid(p, {in_header[0].id})) {statement}" if in_header else statement), bits


def _appends(expressions: Expressions, inputs: list[Json]) -> Iterator[tuple[str, int]]:
    """Fields that are whole bytes of a header in a row are copied together."""

    def run_of(position: int) -> tuple[str, int] | None:
        """The same for inputs that follow each other as they do in a header of a fixed size."""
        found = expressions.header_field(inputs[position]) if inputs[position]["type"] == "field" else None
        if not found or found[0].like.has_varbit or found[1] not in found[0].like.fields:
            return None
        return found[0].id, found[0].like.fields.index(found[1]) - position

    on_byte = True
    for run, positions in groupby(range(len(inputs)), run_of):
        items = [inputs[position] for position in positions]
        single = [_append(expressions, item) for item in items]
        bits, first = sum(bits for _, bits in single), expressions.header_field(items[0]) if run else None
        if first and on_byte and first[1].offset % 8 == bits % 8 == 0:
            header, start = first[0].id, first[1].offset // 8
            copy = f"hash_input_append_bytes(&input, p->headers[{header}] + {start}, {bits // 8});"
            yield f"if (header_valid(p, {header})) {copy}", bits
        else:
            on_byte = on_byte and (bits % 8 == 0 if run else all(bits % 8 == 0 for _, bits in single))
            yield from single


def hashing(calculation: Json, appends: list[tuple[str, int]], add_payload: str) -> list[str]:
    """Statements that fill `input`, from those that append its fields and the most bits that each adds."""
    return [
        f"u8 bytes[{sum(bits for _, bits in appends) // 8 + 1}] = {{0}};",
        "struct hash_input input = {.bytes = bytes};",
        *(statement for statement, _ in appends),
        *(add_payload for item in calculation["input"] if item["type"] == "payload"),
    ]


def algorithm_of(calculation: Json) -> str:
    algorithm: str = calculation["algo"]
    if algorithm not in _ALGORITHMS:
        raise UnsupportedError(f"hash algorithm {algorithm}")
    return algorithm


def calculation_function(storage: Storage, calculation: Json) -> list[str]:
    algorithm = algorithm_of(calculation)
    inputs = [item for item in calculation["input"] if item["type"] != "payload"]
    appends = list(_appends(Expressions(storage), inputs))
    body = [*hashing(calculation, appends, "hash_input_add_payload(&input, p);"), f"return hash_{algorithm}(&input);"]
    return c_text.block(f"P4_FUNCTION u64 {storage.global_name('calculate', calculation['name'])}(P4_PACKET)", body)


def checksum_functions(storage: Storage) -> list[str]:
    expressions = Expressions(storage)
    verify, update = [], []
    for checksum in storage.program.document["checksums"]:
        target = {"type": "field", "value": checksum["target"]}
        result = stored(f"{storage.global_name('calculate', checksum['calculation'])}(p)", 64)
        wanted = expressions.condition(checksum["if_cond"]) if checksum.get("if_cond") else "true"
        if checksum.get("verify", True):
            bits = expressions.width(target)
            differs = f"{expressions.value(target).low_bits(bits)} != {result.low_bits(bits)}"
            verify += c_text.block(f"if ({wanted} && {differs})", ["p->meta.checksum_error = 1;"])
        if checksum.get("update", True):
            update += c_text.block(f"if ({wanted})", [expressions.assign(target, result)])
    return [
        *c_text.block("P4_FUNCTION void p4_verify_checksums(P4_PACKET)", verify),
        "",
        *c_text.block("P4_FUNCTION void p4_update_checksums(P4_PACKET)", update),
    ]

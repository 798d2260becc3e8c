"""The constants and types of a program, which the runtime's packet code is compiled against."""

from collections.abc import Iterable
from itertools import accumulate

from p4vs_compiler import c_text
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.invalid_reads import read_while_invalid
from p4vs_compiler.program import Header, Json
from p4vs_compiler.storage import Home, Storage
from p4vs_compiler.tables import Table
from p4vs_compiler.usual import usual_layers

_COUNTER_BYTES, _METER_BYTES = 16, 8
_CACHE_LINE, _HUGE_PAGE = 64, 2 << 20
_MOST_ARRAY_BYTES = 1 << 30  # they are static data, and the linker reaches only 2 GiB of that
_PARSER_ERRORS = (
    *("PacketTooShort", "NoMatch", "StackOutOfBounds"),
    *("HeaderTooShort", "ParserTimeout", "ParserInvalidArgument"),
)


def _enum(names: Iterable[str], count: str) -> list[str]:
    return c_text.block("enum", [*(f"{name}," for name in names), f"{count},"], "};")


def _headers(storage: Storage) -> list[str]:
    program, headers = storage.program, storage.program.packet_headers

    def as_set(members: Iterable[Header]) -> str:
        return c_text.literal(sum(1 << headers.index(member) for member in members), 128)

    def siblings(header: Header) -> str:
        return as_set(
            other for union in program.unions.values() if header in union for other in union if other != header
        )

    kept = [program.headers[name] for name in read_while_invalid(program)]
    usual = usual_layers(program)
    offsets = [0, *accumulate(header.max_bytes for header in headers)]
    rows = [
        f"[{storage.header_id(header)}] = {{{header.fixed_bytes}, {header.max_bytes}, {at}, {siblings(header)}}},"
        for header, at in zip(headers, offsets, strict=False)
    ]
    positions = {
        storage.position(header, field): f"{field.offset}, {field.bits}"
        for header in headers
        for field in header.fields
    }
    emitted = [program.headers[name] for name in program.emitted]
    return [
        *_enum(map(storage.header_id, headers), "P4_HEADER_COUNT"),
        *_enum(map(storage.stack_id, program.stacks), "P4_STACK_COUNT"),
        *c_text.block("static const struct p4_header_info p4_headers[P4_HEADER_COUNT + 1] =", rows or ["{0}"], "};"),
        f"typedef {c_text.unsigned_type(max(64, len(headers)))} header_set;",
        f"#define P4_KEPT_HEADERS ((header_set){as_set(kept)})",
        f"#define P4_USUAL_HEADERS ((header_set){as_set(header for layer in usual for header in layer)})",
        f"#define P4_USUAL_LAST_HEADERS ((header_set){as_set(usual[-1] if usual else ())})",
        f"#define P4_SCRATCH_BYTES {offsets[-1] + 1}",
        f"#define P4_EMITTED_BYTES {sum(header.max_bytes for header in emitted) + 1}",
        f"#define P4_EMITTED_HEADERS {''.join(f'{storage.header_id(header)}, ' for header in emitted)}P4_HEADER_COUNT",
        "",
        *(f"#define {name} {position}" for name, position in positions.items()),
    ]


def _offload_members(storage: Storage) -> list[str]:
    """Those by which the runtime knows that the program can take a large segment whole."""
    fields = [*(storage.resident_key or ()), *storage.fields_in(Home.ZEROED), *storage.fields_in(Home.WRITTEN_FIRST)]
    return sorted(set(map(storage.member_name, fields)) & {"m_key_pkt_len", "m_tunnel_end_id"})


def _metadata(storage: Storage) -> list[str]:
    def members(home: Home, least_bits: int = 0) -> list[str]:
        fields = sorted(storage.fields_in(home), key=lambda name: -storage.field(name).bits)
        types = (c_text.unsigned_type(max(storage.field(name).bits, least_bits)) for name in fields)
        return [f"{c_type} {storage.member_name(name)};" for c_type, name in zip(types, fields, strict=True)]

    key = storage.lay_out(storage.resident_key).declarations() if storage.resident_key else []
    depths = "u8 stack_depth[P4_STACK_COUNT + 1];"
    # Of those that are written first, the small ones are flags that most packets set, so they stay near the rest.
    fields = [*key, *members(Home.ZEROED), depths, "u8 zeroed_so_far[0];", *members(Home.WRITTEN_FIRST)[::-1]]
    return [
        *c_text.block("struct p4_metadata", fields, "} __attribute__((aligned(32)));"),
        # GCC may spill a narrow local and reload it as a whole word, which stalls the CPU.
        *c_text.block("struct p4_locals", members(Home.LOCAL, least_bits=64) or ["u8 none;"], "};"),
        *(f"#define P4_USES_{name}" for _, name in sorted(storage.standard_in_use)),
        *(f"#define P4_USES_{name}" for name in _offload_members(storage)),
        *(
            f"#define P4_{op.upper()}S {int(storage.program.calls(op))}"
            for op in ("recirculate", "resubmit", "truncate")
        ),
    ]


def _stops(stops: list[Table | None]) -> list[str]:
    """A pause has no table."""

    def row(table: Table | None) -> str:
        if not table:
            return "{0},"
        mask = "NULL" if table.hold_mask is None else f"(const u64[]){c_text.words(table.hold_mask, table.key.words)}"
        return f"{{true, {table.id}, {table.key.words}, {mask}}},"

    built = {number: table.key.words for number, table in enumerate(stops, 1) if table and not table.key_is_resident}
    is_built = " || ".join(f"(stop) == {number}" for number in built) or "(stop) > P4_STOP_COUNT"
    return [
        f"#define P4_STOP_COUNT {len(stops)}",
        f"#define P4_BUILT_KEY_WORDS {max([1, *built.values()])}",
        f"#define P4_KEY_IS_BUILT(stop) ({is_built})",
        *c_text.block("static const struct p4_stop_info p4_stops[] =", map(row, [None, *stops]), "};"),
    ]


def indirect(objects: dict[str, Json]) -> list[Json]:
    return [item for item in objects.values() if not item["is_direct"]]


def arrays(storage: Storage) -> list[str]:
    """The counters, meters and registers, declared without a storage class. A counter is the core's own."""
    program = storage.program
    rows = [("counter", item, "struct p4_counter ", _COUNTER_BYTES) for item in indirect(program.counters)]
    rows += [("meter", item, "struct p4_meter *", _METER_BYTES) for item in indirect(program.meters)]
    for item in program.registers.values():
        size = c_text.storage_bytes(item["bitwidth"], item["name"])
        rows.append(("register", item, f"u{8 * size} ", size))
    if sum(item["size"] * cell_bytes for _, item, _, cell_bytes in rows) > _MOST_ARRAY_BYTES:
        raise UnsupportedError(f"more than {_MOST_ARRAY_BYTES >> 30} GiB of counters, meters and registers")
    return [
        f"P4_PER_THREAD {c_type}*{storage.global_name(kind, item['name'])};"
        if kind == "counter"
        else f"{c_type}{storage.global_name(kind, item['name'])}[{item['size']}] "
        f"__attribute__((aligned({_HUGE_PAGE if item['size'] * cell_bytes >= _HUGE_PAGE else _CACHE_LINE})));"
        for kind, item, c_type, cell_bytes in rows
    ]


def declarations(storage: Storage, tables: list[Table], stops: list[Table | None]) -> list[str]:
    errors = dict(storage.program.document["errors"])
    sections = [
        ["#pragma once", "", '#include "bits.h"', '#include "program.h"'],
        _headers(storage),
        _metadata(storage),
        [f"#define ERROR_{name} {errors.get(name, 0):d}" for name in _PARSER_ERRORS],
        _enum((table.id for table in tables), "P4_TABLE_COUNT"),
        _stops(stops),
        [f"extern {array}" for array in arrays(storage)],
    ]
    return [line for section in sections for line in (*section, "")]

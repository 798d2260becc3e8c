"""The constants and types of a program, which the runtime's packet code is compiled against."""

from collections.abc import Iterable
from itertools import accumulate

from p4vs_compiler import c_text
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.invalid_reads import may_read_invalid_headers
from p4vs_compiler.program import Header, walk
from p4vs_compiler.storage import Storage
from p4vs_compiler.tables import Table

_COUNTER_BYTES = 16
_MOST_ARRAY_BYTES = 1 << 30  # they are static data, and the linker reaches only 2 GiB of that
_PARSER_ERRORS = (
    *("PacketTooShort", "NoMatch", "StackOutOfBounds"),
    *("HeaderTooShort", "ParserTimeout", "ParserInvalidArgument"),
)


def _enum(names: Iterable[str], count: str) -> list[str]:
    return c_text.block("enum", [*(f"{name}," for name in names), f"{count},"], "};")


def _headers(storage: Storage) -> list[str]:
    program, headers = storage.program, storage.program.packet_headers

    def siblings(header: Header) -> str:
        others = [other for union in program.unions.values() if header in union for other in union if other != header]
        return hex(sum(1 << headers.index(other) for other in others))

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
        f"#define P4_KEEPS_INVALID_HEADERS {int(may_read_invalid_headers(program))}",
        f"#define P4_SCRATCH_BYTES {offsets[-1] + 1}",
        f"#define P4_EMITTED_BYTES {sum(header.max_bytes for header in emitted) + 1}",
        f"#define P4_EMITTED_HEADERS {''.join(f'{storage.header_id(header)}, ' for header in emitted)}P4_HEADER_COUNT",
        "",
        *(f"#define {name} {position}" for name, position in positions.items()),
    ]


def _metadata(storage: Storage) -> list[str]:
    def members(home: str) -> list[str]:
        fields = sorted(storage.fields_in(home), key=lambda name: -storage.field(name).bits)
        return [f"{c_text.unsigned_type(storage.field(name).bits)} {storage.member_name(name)};" for name in fields]

    key = storage.lay_out(storage.resident_key).declarations() if storage.resident_key else []
    depths = "u8 stack_depth[P4_STACK_COUNT + 1];"
    return [
        *c_text.block("struct p4_metadata", [*key, *members("packet"), depths], "} __attribute__((aligned(8)));"),
        *c_text.block("struct parser_locals", members("parser") or ["u8 none;"], "};"),
        *c_text.block("struct egress_locals", members("egress") or ["u8 none;"], "};"),
        f"#define P4_USES_TIMESTAMPS {int(storage.uses_timestamps)}",
    ]


def _stops(storage: Storage, stops: list[Table]) -> list[str]:
    program = storage.program
    holder = next((table for table in stops if table.hold_mask is not None), None)
    hold_mask = c_text.words(holder.hold_mask or 0, holder.key.words) if holder else "{0}"
    # A burst's packets pass each other between stops. Registers would show that.
    stateful = any(item.get("type") == "register_array" for item in walk([program.parser, program.code_of("ingress")]))
    return [
        f"#define P4_STOP_COUNT {len(stops)}",
        f"#define P4_STOP_TABLES {{0{''.join(f', {table.id}' for table in stops)}}}",
        f"#define P4_BUILT_KEY_WORDS {max([1, *(table.key.words for table in stops if not table.key_is_resident)])}",
        f"#define P4_HOLD_STOP {stops.index(holder) + 1 if holder else 0}",
        f"#define P4_HOLD_MASK {hold_mask}",
        f"#define P4_ONE_PACKET_AT_A_TIME {int(stateful)}",
    ]


def arrays(storage: Storage) -> list[str]:
    """The counters and registers, declared without a storage class."""
    counters = [counter for counter in storage.program.counters.values() if not counter["is_direct"]]
    registers = storage.program.registers.values()
    total = sum(_COUNTER_BYTES * item["size"] for item in counters)
    total += sum(c_text.storage_bytes(item["bitwidth"], item["name"]) * item["size"] for item in registers)
    if total > _MOST_ARRAY_BYTES:
        raise UnsupportedError(f"more than {_MOST_ARRAY_BYTES >> 30} GiB of counters and registers")
    return [
        *(f"struct p4_counter {storage.global_name('counter', item['name'])}[{item['size']}];" for item in counters),
        *(
            f"{c_text.unsigned_type(item['bitwidth'])} {storage.global_name('register', item['name'])}[{item['size']}];"
            for item in registers
        ),
    ]


def declarations(storage: Storage, tables: list[Table], stops: list[Table]) -> list[str]:
    errors = dict(storage.program.document["errors"])
    sections = [
        ["#pragma once", "", '#include "program.h"'],
        _headers(storage),
        _metadata(storage),
        [f"#define ERROR_{name} {errors.get(name, 0):d}" for name in _PARSER_ERRORS],
        _enum((table.id for table in tables), "P4_TABLE_COUNT"),
        _stops(storage, stops),
        [f"extern {array}" for array in arrays(storage)],
    ]
    return [line for section in sections for line in (*section, "")]

"""A table's key, actions and constant entries, and the description of them that the runtime reads."""

from finsy.proto import p4i

from p4vs_compiler import c_text
from p4vs_compiler.annotations import Annotations
from p4vs_compiler.errors import CompileError, UnsupportedError
from p4vs_compiler.expressions import Expressions
from p4vs_compiler.layout import Layout, lay_out
from p4vs_compiler.primitives import parameter_layout
from p4vs_compiler.program import Json
from p4vs_compiler.storage import Storage

_MATCH_KINDS = {"exact": "EXACT", "lpm": "LPM", "ternary": "TERNARY", "optional": "TERNARY"}
_PORT_NAME, _INGRESS_PORT, _MOST_PORT_BITS = "in_port", ["standard_metadata", "ingress_port"], 16


def _is_plain_call(table: Json, storage: Storage) -> bool:
    """Whether the table is only p4c's way to call an action."""
    default = table.get("default_entry", {})
    return (
        not table["key"]
        and default.get("action_entry_const", False)
        and not _direct_counter(table, storage)
        and not table.get("direct_meters")
    )


def _direct_counter(table: Json, storage: Storage) -> bool:
    return any(counter.get("binding") == table["name"] for counter in storage.program.counters.values())


def _field_infos(name: str, layout: Layout, described: list[tuple[str, str]]) -> list[str]:
    rows = [
        f"{{{c_text.string(p4_name)}, {member.offset}, {member.size}, {member.bits}, P4_MATCH_{kind}}},"
        for member, (p4_name, kind) in zip(layout.members, described, strict=True)
    ]
    return c_text.block(f"static const struct p4_field_info {name}[] =", rows, "};")


class Table:
    def __init__(self, storage: Storage, table: Json, annotations: Annotations) -> None:
        self.json, self.name = table, table["name"]
        self._storage = storage
        self.id = storage.global_name("TABLE", self.name)
        self.c_name = storage.global_name("table", self.name)
        for part in table["key"]:
            if part["match_type"] not in _MATCH_KINDS:
                raise UnsupportedError(f"match kind {part['match_type']}", f"table {self.name}")
        self._kinds = [_MATCH_KINDS[part["match_type"]] for part in table["key"]]
        self.kind = next((kind for kind in ("TERNARY", "LPM") if kind in self._kinds), "EXACT")
        self.actions = [storage.program.actions[number] for number in table["action_ids"]]
        # Idle timeouts are found by watching a counter.
        self.has_counter = _direct_counter(table, storage) or bool(table.get("support_timeout"))
        self.meter: Json = storage.program.meters.get(table.get("direct_meters") or "")
        self.has_direct = self.has_counter or bool(self.meter)
        self.data_words = max((parameter_layout(action).words for action in self.actions), default=0)
        self.memoized = self.name in annotations.memoized
        self._miss_actions = annotations.miss_actions

        self._sources = [{"type": "field", "value": part["target"]} for part in table["key"]]
        self._key_names = [part.get("name", ".".join(part["target"])) for part in table["key"]]
        targets = tuple((part["target"][0], part["target"][1]) for part in table["key"])
        plain = all(part.get("mask") is None for part in table["key"])
        self.key_is_resident = bool(targets) and targets == storage.resident_key and plain
        names, code = c_text.Namespace(), Expressions(storage)
        self.key = lay_out(
            (names.name(index, f"k_{name}"), code.width(source))
            for index, (name, source) in enumerate(zip(self._key_names, self._sources, strict=True))
        )
        self.hold_mask = self._hold_mask(annotations.hold_by.get(self.name))

    def _hold_mask(self, fields: tuple[str, ...] | None) -> int | None:
        if fields is None:
            return None
        for field in fields:
            if field not in self._key_names:
                raise CompileError(f"table {self.name}: @p4vs_hold_by names '{field}', which is not in its key")
        return self.key.pack(-(name in fields) for name in self._key_names)

    def _port_place(self) -> tuple[int, int]:
        """The word of the key that has the packet's port, and its bits there. The runtime partitions by them."""
        for member, name, part in zip(self.key.members, self._key_names, self.json["key"], strict=True):
            is_port = name == _PORT_NAME or part["target"] == _INGRESS_PORT
            if is_port and member.bits <= _MOST_PORT_BITS and self.kind != "EXACT":
                word, shift = divmod(8 * member.offset, 64)
                return word, (1 << member.bits) - 1 << shift
        return 0, 0

    def key_words(self, code: Expressions) -> list[str]:
        """C for each word of the key. Built in registers, a word can be hashed with no wait for a store."""
        terms: list[list[str]] = [[] for _ in range(self.key.words)]
        for member, source, part in zip(self.key.members, self._sources, self.json["key"], strict=True):
            text = code.value(source).low_bits(member.bits)
            if part.get("mask") is not None:
                text = f"({text} & {c_text.literal(int(part['mask'], 16), max(64, 8 * member.size))})"
            word, shift = divmod(8 * member.offset, 64)
            terms[word].append(f"(u64){text} << {shift}" if shift else f"(u64){text}")
            if member.size == 16:
                terms[word + 1].append(f"(u64)({text} >> 64)")
        return [" | ".join(word) or "0" for word in terms]

    def _call(self, entry: Json) -> str:
        """The initialiser of a `struct p4_call`."""
        index = self.json["action_ids"].index(entry["action_id"])
        data = parameter_layout(self.actions[index]).pack(int(item, 16) for item in entry["action_data"])
        return f"{{{index}, (const u64[]){c_text.words(data, self.data_words)}}}"

    def _constant_entries(self) -> list[str]:
        rows = []
        # In p4c's JSON the lowest number wins; in P4Runtime, and here, the highest.
        last = max((entry.get("priority", 0) for entry in self.json.get("entries", [])), default=0)
        for entry in self.json.get("entries", []):
            masks, priority = [], last + 1 - entry.get("priority", 0) if self.kind == "TERNARY" else 0
            for member, part in zip(self.key.members, entry["match_key"], strict=True):
                if "prefix_length" in part:
                    masks.append(-1 << member.bits - part["prefix_length"])
                    priority = part["prefix_length"] if self.kind == "LPM" else priority
                else:
                    masks.append(int(part["mask"], 16) if "mask" in part else -1)
            mask = self.key.pack(masks)
            value = self.key.pack(int(part["key"], 16) for part in entry["match_key"]) & mask
            arrays = ", ".join(f"(const u64[]){c_text.words(number, self.key.words)}" for number in (value, mask))
            rows.append(f"{{{{{arrays}, {priority}}}, {self._call(entry['action_entry'])}}},")
        return rows

    def description(self) -> tuple[list[str], list[str]]:
        """The arrays that the table's `struct p4_table_info` points to, and its initialiser."""
        name, entries = self.c_name, self._constant_entries()
        arrays = _field_infos(f"{name}_key", self.key, list(zip(self._key_names, self._kinds, strict=True)))
        action_rows = []
        for index, action in enumerate(self.actions):
            described = [(item["name"], "EXACT") for item in action["runtime_data"]]
            arrays += _field_infos(f"{name}_parameters{index}", parameter_layout(action), described)
            parameters, is_miss = f"{name}_parameters{index}, {len(described)}", action["name"] in self._miss_actions
            action_rows.append(f"{{{c_text.string(action['name'])}, {parameters}, {int(is_miss)}}},")
        arrays += c_text.block(f"static const struct p4_action_info {name}_actions[] =", action_rows, "};")
        arrays += c_text.block(f"static const struct p4_constant_entry {name}_entries[] =", entries, "};")
        if "default_entry" not in self.json:
            raise UnsupportedError("a table with no default action", f"table {self.name}")
        port_word, port_mask = self._port_place()
        members = {
            "name": c_text.string(self.name),
            "kind": f"P4_MATCH_{self.kind}",
            "capacity": max(self.json["max_size"], len(entries)),
            "key": f"{name}_key",
            "key_fields": len(self.key.members),
            "key_words": self.key.words,
            "actions": f"{name}_actions",
            "action_count": len(self.actions),
            "data_words": self.data_words,
            "has_direct": int(self.has_direct),
            "memoized": int(self.memoized),
            "port_word": port_word,
            "port_mask": c_text.literal(port_mask, 64),
            "default_call": self._call(self.json["default_entry"]),
            "constant_entries": f"{name}_entries",
            "constant_entry_count": len(entries),
        }
        return arrays, c_text.block(f"[{self.id}] =", (f".{key} = {value}," for key, value in members.items()), "},")


def tables_of(storage: Storage, p4info: p4i.P4Info, annotations: Annotations) -> dict[str, Table]:
    """Those that the runtime has to store."""
    visible = {table.preamble.name for table in p4info.tables}
    return {
        table["name"]: Table(storage, table, annotations)
        for pipeline in storage.program.pipelines.values()
        for table in pipeline["tables"]
        if table["name"] in visible or not _is_plain_call(table, storage)
    }

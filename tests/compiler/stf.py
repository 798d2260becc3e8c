"""Plays one of p4c's .stf files on a datapath, and judges it as p4c's own runner for bmv2 does."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from finsy.proto import p4i, p4r

from tests.compiler.harness import Datapath, Key

_DIGIT_BITS = {"0x": 4, "0o": 3, "0b": 1}
_ADD = re.compile(r"(\S+)\s+(?:(\d+)\s+)?(.*?)\s*([\w.]+)\((.*)\)")
_PAIR = re.compile(r"([^\s:,]+)\s*:\s*([^\s,]+)")


def commands(file: Path) -> list[list[str]]:
    lines = (line.partition("#")[0].split() for line in file.read_text().splitlines())
    return [[words[0].lower(), *words[1:]] for words in lines if words]


def ports_of(script: list[list[str]]) -> set[int]:
    return {int(words[1]) for words in script if words[0] in ("packet", "expect")}


def _full_name(short: str, names: Iterable[str]) -> str:
    found = [name for name in names if f".{name}".endswith(f".{short}")]
    (name,) = [short] if short in found else found
    return name


def _value_and_mask(text: str, field: p4i.MatchField) -> tuple[int, int]:
    """A `*` is a digit that matches anything."""
    text, _, length = text.partition("/")
    value = int(text.replace("*", "0"), 0)
    if length:
        return value, -1 << field.bitwidth - int(length)
    if field.match_type != field.EXACT and (bits := _DIGIT_BITS.get(text[:2])):
        return value, int("".join(("0" if digit == "*" else "1") * bits for digit in text[2:]), 2)
    return value, -1


def _key(text: str, table: p4i.Table) -> Key:
    fields = {field.name: field for field in table.match_fields}
    key = {name: (0, -1) for name, field in fields.items() if field.match_type == field.EXACT}
    for short, value in _PAIR.findall(text):
        name = _full_name(re.sub(r"\$(\d+)", r"[\1]", short), fields)
        key[name] = _value_and_mask(value, fields[name])
    return key


class Player:
    def __init__(self, datapath: Datapath) -> None:
        self._datapath = datapath
        self._nodes: list[list[p4r.Replica]] = []
        self._groups: dict[int, list[p4r.Replica]] = {}
        self._expected: dict[int, list[str]] = defaultdict(list)
        self._sent: dict[int, list[str]] = defaultdict(list)

    def play(self, script: list[list[str]]) -> None:
        """A command that is not known here is an AttributeError, and so no pass."""
        for verb, *words in script:
            getattr(self, f"_{verb}")(*words)
        for port in sorted({*self._expected, *self._sent}):
            expected, sent = self._expected[port], self._sent[port]
            if expected == [""]:  # anything may leave this port
                continue
            assert len(sent) == len(expected), f"port {port}: expected {expected}, but got {sent}"
            for index, (pattern, frame) in enumerate(zip(expected, sent, strict=True)):
                # A pattern is only the start of its frame, unless it ends in `$`.
                assert re.match(pattern.replace("*", "."), frame), f"port {port}, frame {index}:\n{pattern}\n{frame}"

    def _packet(self, port: str, *data: str) -> None:
        for out, frame in self._datapath.exchange([(int(port), bytes.fromhex("".join(data)))]):
            self._sent[out].append(frame.hex())

    def _expect(self, port: str, *data: str) -> None:
        self._expected[int(port)].append("".join(data).lower())

    def _wait(self) -> None:
        """Each packet was finished before the next command."""

    def _add(self, *words: str) -> None:
        found = _ADD.fullmatch(" ".join(words))
        assert found, words
        p4info = self._datapath.program.p4info
        tables = {table.preamble.name: table for table in p4info.tables}
        table = tables[_full_name(found[1], tables)]
        allowed = {reference.id for reference in table.action_refs}
        action = _full_name(found[4], [each.preamble.name for each in p4info.actions if each.preamble.id in allowed])
        ranked = any(field.match_type not in (field.EXACT, field.LPM) for field in table.match_fields)
        priority = int(found[2] or 0) + 1 if ranked else 0  # P4Runtime has no priority 0
        arguments = {name: int(value, 0) for name, value in _PAIR.findall(found[5])}
        key = _key(found[3], table)
        self._datapath.insert(self._datapath.entry(table.preamble.name, key, action, priority, **arguments))

    def _group(self, number: int) -> p4r.Entity:
        group = p4r.MulticastGroupEntry(multicast_group_id=number, replicas=self._groups[number])
        return p4r.Entity(packet_replication_engine_entry={"multicast_group_entry": group})

    def _mc_mgrp_create(self, group: str) -> None:
        self._groups[int(group)] = []
        self._datapath.insert(self._group(int(group)))

    def _mc_node_create(self, instance: str, *ports: str) -> None:
        self._nodes.append([p4r.Replica(egress_port=int(port), instance=int(instance)) for port in ports])

    def _mc_node_associate(self, group: str, node: str) -> None:
        self._groups[int(group)] += self._nodes[int(node)]
        assert not self._datapath.client.write(p4r.Update.MODIFY, [self._group(int(group))])

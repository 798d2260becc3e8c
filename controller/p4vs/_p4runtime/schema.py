"""P4Info by name. A name that it lacks is reported as a program that does not fit the controller."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from finsy.proto import p4i, p4r

from p4vs._errors import P4vsError


def canonical(number: int) -> bytes:
    return number.to_bytes((number.bit_length() + 7) // 8 or 1)


def misfit(problem: str) -> P4vsError:
    return P4vsError(f"the P4 program does not fit the controller: {problem}; start from the one in p4src/")


@dataclass(frozen=True)
class Item:
    """A table, an action, a counter or a packet header, with the ids of its fields or parameters."""

    name: str
    id: int
    size: int
    members: dict[str, int]

    def member(self, name: str) -> int:
        if name not in self.members:
            raise misfit(f"{self.name} has no '{name}'")
        return self.members[name]

    def parameters(self, arguments: Mapping[str, int]) -> list[tuple[int, int]]:
        """Each one's id and value."""
        try:
            return [(number, arguments[name]) for name, number in self.members.items()]
        except KeyError as name:
            raise misfit(f"the controller has no value for parameter {name} of {self.name}") from None

    def call(self, entry: p4r.TableEntry, arguments: Mapping[str, int]) -> None:
        """Makes this action the entry's."""
        action = entry.action.action
        action.action_id = self.id
        for number, value in self.parameters(arguments):
            action.params.add(param_id=number, value=canonical(value))

    def exact_entry(self, **key: int) -> p4r.Entity:
        entity = p4r.Entity()
        entity.table_entry.table_id = self.id
        for name, value in key.items():
            entity.table_entry.match.add(field_id=self.member(name)).exact.value = canonical(value)
        return entity


def _find(kind: str, declared: Iterable[Any], name: str, members: str = "") -> Item:
    for item in declared:
        if name in (item.preamble.name, item.preamble.alias):
            ids = {member.name: member.id for member in getattr(item, members, ())}
            return Item(f"{kind} {name}", item.preamble.id, getattr(item, "size", 0), ids)
    raise misfit(f"it has no {kind} '{name}'")


class Schema:
    def __init__(self, p4info: p4i.P4Info) -> None:
        self.p4info = p4info
        self.table = cache(partial(_find, "table", p4info.tables, members="match_fields"))
        self.action = cache(partial(_find, "action", p4info.actions, members="params"))

    def default_entry(self, table: str, action: str, **arguments: int) -> p4r.Entity:
        entity = self.table(table).exact_entry()
        entity.table_entry.is_default_action = True
        self.action(action).call(entity.table_entry, arguments)
        return entity

    def counter(self, name: str) -> Item:
        return _find("counter", self.p4info.counters, name)

    def packet_header(self, name: str) -> Item:
        return _find("controller header", self.p4info.controller_packet_metadata, name, "metadata")

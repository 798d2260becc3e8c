"""Changes to a running switch. They take effect in the tables at once, and can be undone together."""

from collections.abc import Iterable, MutableMapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from p4vs._learning import lessons
from p4vs._learning.change import Change, RuleEvent
from p4vs._learning.life import Life
from p4vs._learning.table_limits import TableLimit
from p4vs._rules.actions import Action
from p4vs._rules.groups import Group
from p4vs._rules.meters import Meter
from p4vs._rules.ports import Port
from p4vs._rules.rule import Rule
from p4vs._rules.tunnel_options import TunnelOption
from p4vs._translation.bridge import Bridge
from p4vs._translation.links import NO_LINKS, Links
from p4vs._translation.settings import Settings


def _put(table: MutableMapping[int, Any], key: int, value: object) -> None:
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


class Edit:
    """Whoever makes one must hand `finish()` or `undo()` to the cache before anything else is translated."""

    def __init__(self, bridge: Bridge, now: float) -> None:
        self.bridge, self.now = bridge, now
        self.changes_meters = self.changes_options = self.changes_ports = False
        self._memory, self._settings = bridge.memory, bridge.settings
        self._change = Change()
        self._replaced: list[tuple[MutableMapping[int, Any], int, object]] = []

    @property
    def events(self) -> list[RuleEvent]:
        return self._change.events

    @property
    def changes_anything(self) -> bool:
        return bool(self.events or self._replaced) or self.bridge.settings != self._settings

    def numbers_set_in(self, table: MutableMapping[int, Any]) -> list[int]:
        """Of the pipeline's groups, meters or options."""
        return [key for each, key, _ in self._replaced if each is table]

    def add_rule(self, rule: Rule, reset_counts: bool = False) -> None:
        """Replaces any rule of the same match and priority."""
        now = self.now
        life = Life(0, 0, rule.idle_timeout, rule.hard_timeout, now, now, now)
        if held := self._memory.find(rule):
            self._replace(held, rule, life, reset_counts)
        else:
            self._memory.add(rule, life, self._change)

    def make_room(self, rule: Rule) -> bool:
        """False if its table is at its limit, and must refuse it."""
        return (
            not self._memory.limits or bool(self._memory.find(rule)) or self._memory.make_room(rule.table, self._change)
        )

    def limit_tables(self, limits: dict[int, TableLimit]) -> None:
        """This is not undone. A table that has more already keeps them."""
        self._memory.limits = limits
        self._change.subjects.add(lessons.ROOM_FOR_RULES)

    def modify_rule(self, rule: Rule, actions: tuple[Action, ...], cookie: int, reset_counts: bool = False) -> None:
        """It keeps its timeouts and flags."""
        life = copy(self._memory.lives[rule])
        life.packets, life.bytes, life.modified, life.is_learned = 0, 0, self.now, False
        self._replace(rule, replace(rule, actions=actions, cookie=cookie), life, reset_counts)

    def _replace(self, held: Rule, rule: Rule, life: Life, reset_counts: bool) -> None:
        if reset_counts:  # as a new rule, so that packets not yet counted go to the old one
            self._memory.remove([held], "replaced", self._change)
            self._memory.add(rule, life, self._change)
        else:
            self._memory.modify(held, rule, life, self._change)

    def remove_rules(self, rules: Sequence[Rule], reason: str = "delete") -> None:
        self._memory.remove(rules, reason, self._change)

    def _set(self, table: MutableMapping[int, Any], key: int, value: object) -> None:
        self._replaced.append((table, key, table.get(key)))
        _put(table, key, value)

    def set_group(self, group_id: int, group: Group | None) -> None:
        self._set(self.bridge.pipeline.groups, group_id, group)
        self._change.subjects.add(lessons.group(group_id))

    def set_meter(self, meter_id: int, meter: Meter | None) -> None:
        if (meter_id in self.bridge.pipeline.meters) != (meter is not None):
            self._change.subjects.add(lessons.meter(meter_id))
        self._set(self.bridge.pipeline.meters, meter_id, meter)
        self.changes_meters = True

    def set_option(self, index: int, option: TunnelOption | None) -> None:
        self._set(self.bridge.pipeline.tlv_map, index, option)
        self.bridge.configure(self.bridge.settings)
        self._change.everything = self.changes_options = True

    def configure(self, settings: Settings) -> None:
        before = self.bridge.settings
        self.bridge.configure(settings)
        for port in before.links_down ^ settings.links_down:
            self._change.subjects.add(lessons.link(port))
        self._change.everything |= replace(before, links_down=settings.links_down) != settings

    def set_ports(self, ports: dict[int, Port]) -> None:
        """This is not undone. A port that goes, or whose number goes to another, loses its settings."""
        before, settings = self.bridge.ports, self.bridge.settings
        self.forget_addresses(number for number, port in before.items() if ports.get(number) != port)
        kept = {number for number, port in before.items() if number in ports and ports[number].name == port.name}
        self.bridge.set_ports(ports)
        self.bridge.configure(replace(settings, ports={n: each for n, each in settings.ports.items() if n in kept}))
        self._change.everything = self.changes_ports = True

    def set_links(self, links: Links) -> None:
        """This is not undone."""
        before, self.bridge.links = self.bridge.links, NO_LINKS if links == NO_LINKS else links
        self.bridge.configure(self.bridge.settings)
        self.forget_addresses(links.regrouped(before))
        subjects = links.differences(before)
        self._change.subjects.update(subjects or ())
        self._change.everything |= subjects is None

    def forget_addresses(self, ports: Iterable[int]) -> None:
        """This is not undone."""
        for port in ports:
            self._change.subjects.update(self._memory.macs.forget_port(port))

    def remove_orphans(self) -> None:
        self._memory.remove_orphans(self._change)

    def finish(self) -> Change:
        self.remove_orphans()
        gone_down = self.bridge.settings.links_down - self._settings.links_down
        self.forget_addresses(gone_down.difference(self.bridge.links.bonds))  # other members still lead there
        return self._change

    def undo(self) -> Change:
        self._memory.undo(self._change)
        for table, key, value in reversed(self._replaced):
            _put(table, key, value)
        self.bridge.configure(self._settings)
        return Change(reordered=self._change.reordered)

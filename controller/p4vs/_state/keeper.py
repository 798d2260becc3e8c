"""Keeps the state as the switch is. A change that comes over OpenFlow is written before it takes effect.

What is learned or times out is written a moment later, and tried again if the disk is full.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from p4vs._errors import P4vsError
from p4vs._learning.change import Change
from p4vs._learning.lessons import Subject
from p4vs._rules.rule import Identity, Rule
from p4vs._state import budgets, items, values
from p4vs._state.journal import MOST_BYTES, DamagedError, Journal
from p4vs._state.ledger import Changes, Ledger, record_of
from p4vs._state.restoring import restore
from p4vs._tenants.budgets import Budgets
from p4vs._translation.editing import Edit
from p4vs._translation.lasting_ids import LastingIds
from p4vs._translation.settings import PortConfig, Settings
from p4vs._translation.translator import Translator
from p4vs._tunnels.slots import Address

log = logging.getLogger(__name__)

_WRITE_SECONDS, _SYNC_SECONDS, _RETRY_SECONDS = 0.1, 1.0, 1.0
_REST_PER_SECOND = 20
_LEAST_TO_COMPACT = 1 << 20  # bytes


class Keeper:
    def __init__(self, folder: Path) -> None:
        self._journal = Journal(folder)
        self._ledger, self._on_disk = Ledger(), Ledger()
        self._exists = self._is_open = False
        self.has_failed = False  # the last write
        self.has_rules = False  # the state has all that an earlier controller had
        self.neighbours: Mapping[Address, bytes] = {}
        self._wall_clock_lead = time.time() - time.monotonic()
        self._rules: dict[Identity, Rule] = {}  # these three may differ from the ledger
        self._stations: set[Subject] = set()
        self._others: dict[str, str | None] = {}
        self._settings, self._given_budgets = Settings(), Budgets()
        self._saved_budgets: budgets.Saved = {}
        self._next_write = self._next_sync = self._next_compaction = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            advice = "put a copy back, or move it away to start afresh"
            raise P4vsError(f"{self._journal.path} is damaged: {error}; {advice}") from None

    def check(self) -> None:
        """For a standby, which should not find out only when it is needed."""
        with self._refusing_damage():
            records = self._journal.read()
            self._exists, self._on_disk = records is not None, Ledger.of(records or ())

    def take(self) -> None:
        self._journal.lock()
        self.check()
        self.has_rules = self._exists and self._on_disk.get(items.AWAITS_RULES) is None

    def restored(self, loaded: Translator, has_rules: bool) -> Translator:
        """It writes nothing."""
        with self._refusing_damage():
            restored = restore(self._on_disk, loaded, has_rules, time.monotonic(), self._wall_clock_lead)
        self._ledger, self.neighbours, self._translator = restored.ledger, restored.neighbours, restored.translator
        self._translator.recirculation, self._settings = LastingIds(), self._translator.settings
        self._saved_budgets = restored.saved_budgets
        timed = self._translator.memory.timed.items()
        self._rules = {rule.identity: rule for rule, life in timed if life.hard}  # to note when they began
        return self._translator

    def restored_budgets(self, given: Budgets) -> Budgets:
        """Those of the options, with what commands changed."""
        restored = budgets.with_saved(given, self._saved_budgets)
        self._given_budgets = given
        self._others |= self._budget_items(restored)
        return restored

    def _budget_items(self, in_force: Budgets) -> dict[str, str | None]:
        saved = (key for key in self._ledger.changed if key.startswith(budgets.KIND))
        return dict.fromkeys(saved) | budgets.items_of(in_force, self._given_budgets)

    def save_budgets(self, in_force: Budgets) -> None:
        """If it raises, they must be put back."""
        if not self._write(self._budget_items(in_force)):
            raise P4vsError(f"the budgets stay as they were, since {self._journal.path} cannot be written; make room")
        self.sync()

    def begin(self, awaits_rules: bool) -> None:
        """A full disk stops the start only if RULES is not as it was."""
        self.note_waiting(awaits_rules)
        before, after = self._on_disk, self._ledger
        try:
            if self._exists and before.given == after.given:
                self._journal.resume()
                self._others = (
                    dict.fromkeys(before.changed.keys() - after.changed.keys()) | after.changed | self._others
                )
                self._ledger = before
            else:
                self._replace(after.with_changes(self._others))
        except OSError as error:
            raise P4vsError(self._cannot_save(error)) from None
        self._on_disk, self._is_open = Ledger(), True

    def note(self, change: Change) -> None:
        for event in change.events:
            self._rules[event.rule.identity] = event.rule
        self._stations.update(subject for subject in change.subjects if subject[0] == "station")

    def note_waiting(self, awaits_rules: bool) -> None:
        self._others[items.AWAITS_RULES] = "true" if awaits_rules else None

    def _note_neighbours(self, neighbours: Mapping[Address, bytes]) -> None:
        if neighbours != self.neighbours:
            self._others |= {f"neighbour {address}": None for address in self.neighbours.keys() - neighbours.keys()}
            self._others |= {f"neighbour {address}": values.written(mac) for address, mac in neighbours.items()}
            self.neighbours = neighbours

    def _rule_item(self, like: Rule) -> tuple[str, str | None]:
        memory = self._translator.memory
        rule = memory.find(like)
        return items.rule_key(like), items.rule_text(rule, memory.lives[rule], self._wall_clock_lead) if rule else None

    def _setting_items(self) -> Iterator[tuple[str, str | None]]:
        translator, settings = self._translator, self._translator.settings
        if settings is not self._settings:
            yield items.FRAGMENTS, None if settings.fragments == "normal" else values.written(settings.fragments)
            for number in settings.ports.keys() | self._settings.ports.keys():
                usual = PortConfig.NO_FLOOD * (number in translator.ports and translator.ports[number].no_flood)
                config = int(settings.ports.get(number, 0))
                yield f"port-config {number}", None if config == usual else str(config)

    def _unsaved(self) -> Iterator[tuple[str, str | None]]:
        yield from self._others.items()
        yield from map(self._rule_item, self._rules.values())
        yield from self._setting_items()
        for station in self._stations:
            port = self._translator.memory.macs.ports.get(station)
            yield f"address {station[1]} {station[2]:012x}", None if port is None else str(port)

    def _replace(self, ledger: Ledger) -> None:
        self._journal.replace(ledger.record())
        self._ledger = ledger

    def _compact(self, ledger: Ledger) -> None:
        """It holds up upcalls, so one that fails is not soon tried again."""
        start = time.monotonic()
        try:
            self._replace(ledger)
        except OSError:
            self._next_compaction = time.monotonic() + max(
                _RETRY_SECONDS, (time.monotonic() - start) * _REST_PER_SECOND
            )
            raise

    def _append(self, changes: Changes) -> None:
        try:
            if self._journal.size > MOST_BYTES // 2:
                raise OSError(0, "it would be over 1 GiB")
            self._journal.append(record_of(changes))
        except OSError:  # the same in fewer bytes may still fit
            if time.monotonic() < self._next_compaction or self._journal.first_size > MOST_BYTES // 4:
                raise
            self._compact(self._ledger.with_changes(changes))
        else:
            self._ledger.apply(changes)

    def _write(self, more: Changes) -> bool:
        changes = {key: text for key, text in (*self._unsaved(), *more.items()) if text != self._ledger.get(key)}
        if changes:
            try:
                self._append(changes)
            except OSError as error:
                if not self.has_failed:
                    log.error("%s. Until then, changes to the rules are refused", self._cannot_save(error))
                self.has_failed = True
                return False
            if self.has_failed:
                log.info("%s is being written again", self._journal.path)
            self.has_failed = False
        self._rules, self._stations, self._others, self._settings = {}, set(), {}, self._translator.settings
        return True

    def _cannot_save(self, error: OSError) -> str:
        return f"cannot write {self._journal.path} ({error.strerror}); make room there"

    def save(self, edit: Edit) -> bool:
        """If it cannot, the edit must be undone."""
        tables = items.numbered(self._translator.pipeline).items()
        edited = {
            f"{kind} {number}": values.written(table[number]) if number in table else None
            for kind, table in tables
            for number in edit.numbers_set_in(table)
        }
        edit.remove_orphans()
        return self._write(edited | dict(self._rule_item(event.rule) for event in edit.events))

    def reload(self, translator: Translator, given: dict[str, str]) -> None:
        """For a translator that is about to take over. Of what was changed since, only its rules give way."""
        ledger = self._ledger.with_changes(dict(self._unsaved())).with_given(given)
        replaced = ("rule", *items.numbered(translator.pipeline))
        for key, text in list(ledger.changed.items()):
            if items.split(key)[0] in replaced and (key in given or not items.is_learned(text)):
                del ledger.changed[key]
        try:
            self._replace(ledger)
        except OSError as error:
            raise P4vsError(self._cannot_save(error)) from None
        self._translator = translator
        self._rules = {rule.identity: rule for rule in translator.memory.timed}
        self._stations = set(self._stations_before(ledger))

    @staticmethod
    def _stations_before(ledger: Ledger) -> Iterator[Subject]:
        """A reload forgets those of a changed port, and does not say so."""
        for kind, name in map(items.split, ledger.changed):
            if kind == "address":
                vlan, mac = name.split(" ")
                yield "station", int(vlan), int(mac, 16)

    def sync(self) -> None:
        """All that was saved is then on disk. If that fails, no more can be acknowledged, so the controller ends."""
        try:
            self._journal.sync()
        except OSError:
            try:  # a second sync could succeed for pages that the kernel has thrown away
                self._replace(self._ledger)
            except OSError as error:
                raise P4vsError(self._cannot_save(error)) from None

    def tend(self, now: float, neighbours: Callable[[], Mapping[Address, bytes]]) -> None:
        if now >= self._next_sync:
            self._note_neighbours(neighbours())
        if now >= self._next_write:
            self._next_write = now + (_WRITE_SECONDS if self._write({}) else _RETRY_SECONDS)
        if now >= self._next_sync:
            self._next_sync = now + _SYNC_SECONDS
            self.sync()
            is_long = self._journal.size > max(2 * self._journal.first_size, _LEAST_TO_COMPACT)
            if is_long and now >= self._next_compaction:
                with suppress(OSError):
                    self._compact(self._ledger)

    def finish(self) -> None:
        """For an orderly end."""
        if self._is_open and self._write({}):
            self.sync()

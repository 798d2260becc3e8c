"""The state as text: the items that RULES gave, and those that have been set or removed since."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from p4vs._state.journal import DamagedError

Changes = Mapping[str, str | None]  # None: the item is gone


def record_of(changes: Changes) -> bytes:
    return "".join(
        f"gone\t{key}\n" if text is None else f"set\t{key}\t{text}\n" for key, text in changes.items()
    ).encode()


def _text(record: bytes) -> str:
    try:
        return record.decode()
    except UnicodeDecodeError:
        raise DamagedError("it has a record that is not text") from None


@dataclass
class Ledger:
    given: dict[str, str] = field(default_factory=dict)
    changed: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, records: Iterable[bytes]) -> Self:
        ledger = cls()
        for line in (line for record in records for line in _text(record).split("\n")[:-1]):
            match line.split("\t", 2):
                case "given", key, text:
                    ledger.given[key] = text
                case "set", key, text:
                    ledger.apply({key: text})
                case "gone", key:
                    ledger.apply({key: None})
                case _:
                    raise DamagedError("it has a line that neither gives, sets nor removes an item")
        return ledger

    def record(self) -> bytes:
        return "".join(f"given\t{key}\t{text}\n" for key, text in self.given.items()).encode() + record_of(self.changed)

    def get(self, key: str) -> str | None:
        return self.changed.get(key, self.given.get(key))

    def apply(self, changes: Changes) -> None:
        for key, text in changes.items():
            if text == self.given.get(key):
                self.changed.pop(key, None)
            else:
                self.changed[key] = text

    def with_changes(self, changes: Changes) -> "Ledger":
        ledger = Ledger(self.given, dict(self.changed))
        ledger.apply(changes)
        return ledger

    def with_given(self, given: dict[str, str]) -> "Ledger":
        """Where RULES has been edited, that is the later word."""
        return Ledger(given, {key: text for key, text in self.changed.items() if given.get(key) == self.given.get(key)})

"""What all actions share."""

from collections.abc import Iterable, Iterator
from typing import ClassVar


class Action:
    """Each prints as it was spelled, since `ovs-ofctl diff-flows` tells spellings apart."""

    __slots__ = ()

    @property
    def nested(self) -> tuple["Action", ...]:
        return ()


class Bare(Action):
    """An action that is one word."""

    __slots__ = ()
    word: ClassVar[str]

    def __str__(self) -> str:
        return self.word


def walk(actions: Iterable[Action]) -> Iterator[Action]:
    """Each action in written order, with those nested in it straight after it. Groups are not followed."""
    for action in actions:
        yield action
        if nested := action.nested:
            yield from walk(nested)


def format_actions(actions: Iterable[Action]) -> str:
    return ",".join(map(str, actions)) or "drop"


def call(name: str, *arguments: object) -> str:
    """`name(a,b)`, without the arguments that are false."""
    return f"{name}({','.join(str(argument) for argument in arguments if argument)})"

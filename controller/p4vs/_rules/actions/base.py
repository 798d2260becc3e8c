"""What all actions share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, TypeVar, dataclass_transform

_Class = TypeVar("_Class", bound=type["Value"])


@dataclass_transform(frozen_default=True)
def record(cls: _Class) -> _Class:
    """Makes a `Value` a dataclass that mypy keeps frozen."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # or dataclass would work one out
    dataclass(eq=False, repr=False)(cls)
    return cls


class Value:
    """Its subclasses share these methods: generating them for each would add a tenth to the time of `p4vs rules`."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


class Action(Value):
    """Each prints as it was spelled, since `ovs-ofctl diff-flows` tells spellings apart."""

    __slots__ = ("shortcut",)  # the kernel's note, which is no part of the value

    @property
    def nested(self) -> tuple["Action", ...]:
        return ()


class Bare(Action):
    """An action that is one word."""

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

"""A parser or a control as a graph of straight-line blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from p4vs_compiler import c_text


@dataclass(eq=False)
class Block:
    """Its statements, then the first arm whose condition holds, or else `otherwise`. None ends the graph."""

    name: str
    statements: list[str] = field(default_factory=list)
    arms: list[tuple[str, "Block | None"]] = field(default_factory=list)
    otherwise: "Block | None" = None

    @property
    def targets(self) -> list["Block | None"]:
        return [*(target for _, target in self.arms), self.otherwise]


class Writer:
    """Builds a graph, adding to the block `current`."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self.end: Block | None = None  # where `exit` leads
        self.start = self.current = self.block("begin")

    def block(self, wish: str) -> Block:
        number = 1
        while (name := c_text.identifier(wish if number == 1 else f"{wish}_{number}")) in self._taken:
            number += 1
        self._taken.add(name)
        return Block(name)

    def emit(self, *statements: str) -> None:
        self.current.statements += statements

    def leave_if(self, condition: str, target: Block | None) -> None:
        self.current.arms.append((condition, target))
        self.continue_in(self.block(f"{self.current.name.partition('_then')[0]}_then"))

    def continue_in(self, block: Block) -> None:
        self.current.otherwise = block
        self.current = block

    def jump(self, target: Block | None) -> None:
        """What is written next is out of reach, until `current` is set."""
        self.current.otherwise = target
        self.current = Block("unreachable")

    @contextmanager
    def only_if(self, condition: str, wish: str) -> Iterator[None]:
        body, after = self.block(wish), self.block(f"after_{wish}")
        self.current.arms.append((condition, body))
        self.current.otherwise = after
        self.current = body
        yield
        self.continue_in(after)


def in_order(start: Block) -> list[Block]:
    """The blocks within reach, each before those that it leads to, loops apart."""
    seen: set[Block] = set()
    finished: list[Block] = []

    def visit(block: Block) -> None:
        seen.add(block)
        for target in reversed(block.targets):
            if target and target not in seen:
                visit(target)
        finished.append(block)

    visit(start)
    return finished[::-1]

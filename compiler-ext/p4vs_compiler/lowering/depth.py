"""Keeps expressions shallow. The time and the C that t4p4s takes for one double with each level of arithmetic.

Deep parts go into temporaries. p4c would put a field's value back where the field is read, so a call that might
change the metadata, and does nothing, stands between the two.
"""

import re
from collections import defaultdict

from p4vs_compiler.lowering.blocks import Block, in_order
from p4vs_compiler.lowering.variables import Variables

MOST_DEPTH = 4
BARRIER = "p4vs_barrier(meta);"
_TOKEN = re.compile(r"\(bit<\d+>\)|[()]|[\w.]+|[^\w().]+")
_ARITHMETIC = {"+", "-", "*", "&", "|", "^", "<<", ">>"}

Depths = dict[str, int]  # of the values that p4c knows fields to have


class _Flattener:
    """For the statements of one block, in order."""

    def __init__(self, variables: Variables, known: Depths) -> None:
        self._variables, self.known = variables, known
        self.statements: list[str] = []
        self._hoisted: dict[str, str] = {}

    def _depth(self, expression: str) -> int:
        depths, is_arithmetic = [0], [False]
        for token in _TOKEN.findall(expression):
            if token == "(":
                depths.append(0)
                is_arithmetic.append(False)
                continue
            depth = depths.pop() + is_arithmetic.pop() if token == ")" else self.known.get(token, 0)
            depths[-1] = max(depths[-1], depth)
            is_arithmetic[-1] |= token.strip() in _ARITHMETIC
        return depths[0]

    def _barrier(self) -> None:
        self.statements.append(BARRIER)
        self.known = {}

    def _hoist_deepest_that_fit(self, expression: str) -> str:
        parts: list[list[str]] = [[]]
        for token in _TOKEN.findall(expression):
            if token == "(":
                parts.append([])
            parts[-1].append(token)
            if token == ")":
                is_arithmetic = any(part.strip() in _ARITHMETIC for part in parts[-1])
                text = "".join(parts.pop())
                if is_arithmetic and "@" not in text and self._depth(text) == MOST_DEPTH:
                    text = f"@{self._temporary_for(text)}"  # marked, so that nothing around it is hoisted yet
                parts[-1].append(text)
        return "".join(parts[0]).replace("@", "")

    def _temporary_for(self, text: str) -> str:
        if text not in self._hoisted:
            self._hoisted[text] = self._variables.member(f"part{len(self._hoisted)}").text
            self.statements.append(f"{self._hoisted[text]} = {text};")
        return self._hoisted[text]

    def shallow(self, expression: str) -> str:
        if self._depth(expression) > MOST_DEPTH and any(self.known.get(name) for name in _TOKEN.findall(expression)):
            self._barrier()
        while self._depth(expression) > MOST_DEPTH:
            expression = self._hoist_deepest_that_fit(expression)
            self._barrier()
        return expression

    def add(self, statement: str) -> None:
        target, is_assignment, value = statement.removesuffix(";").partition(" = ")
        if is_assignment:
            value = self.shallow(value)
            self.known[target] = self._depth(value)
            self._hoisted = {}
        elif "(meta)" in statement:
            self.known = {name: depth for name, depth in self.known.items() if not name.startswith("meta.")}
        self.statements.append(f"{target} = {value};" if is_assignment else statement)


def flatten(start: Block, variables: Variables) -> Block:
    arriving: dict[Block | None, Depths] = defaultdict(dict)
    for block in in_order(start):
        flattener = _Flattener(variables, arriving[block])
        for statement in block.statements:
            flattener.add(statement)
        block.arms = [(flattener.shallow(condition), target) for condition, target in block.arms]
        block.statements = flattener.statements
        for target in block.targets:
            for name, depth in flattener.known.items():
                arriving[target][name] = max(depth, arriving[target].get(name, 0))
    return start


def flattened(statements: list[str], variables: Variables) -> list[str]:
    return flatten(Block("alone", statements), variables).statements

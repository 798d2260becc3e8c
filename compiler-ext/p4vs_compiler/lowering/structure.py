"""A graph of blocks as P4 text: the states of a parser, or the nested `if`s of a control."""

from collections import Counter

from p4vs_compiler import c_text
from p4vs_compiler.lowering.blocks import Block, in_order
from p4vs_compiler.lowering.depth import flattened
from p4vs_compiler.lowering.variables import Variables, assignment
from p4vs_compiler.lowering.words import ONE, ZERO, choose, compare, literal


def parser_states(start: Block, variables: Variables) -> list[str]:
    """A block with arms computes the number of the next and accepts. The glue then calls the parser again, whose
    start state selects on that number, until it is 0. The first block has number 1.

    t4p4s lists every path through a parser, and p4c follows every loop until nothing changes: both take for ever
    unless the graph is this flat. t4p4s also selects correctly only on a field, with no mask.
    """
    order, next_state = in_order(start), variables.member("next_state")
    chosen = dict.fromkeys([start, *(target for block in order if block.arms for target in block.targets if target)])
    numbers = {None: ZERO} | {block: literal(number) for number, block in enumerate(chosen, 1)}
    cases = [*(f"{numbers[block].text}: {block.name};" for block in chosen), "default: accept;"]
    lines = c_text.block("state start", c_text.block(f"transition select({next_state.text})", cases))
    for block in order:
        if block.otherwise and not block.arms:
            ending = [f"transition {block.otherwise.name};"]
        else:
            number, ending = numbers[block.otherwise], []
            for condition, target in reversed(block.arms):
                if not number.is_constant:
                    ending.append(assignment(next_state, number))
                    number = next_state
                number = number ^ choose(condition, ONE, ZERO) * (number ^ numbers[target])
            ending += [assignment(next_state, number), "transition accept;"]
        lines += c_text.block(f"state {block.name}", flattened(block.statements + ending, variables))
    return lines


def _can_avoid(start: Block, avoided: Block) -> bool:
    seen: set[Block | None] = {avoided}
    pending: list[Block | None] = [start]
    while pending:
        if (block := pending.pop()) is None:
            return True
        if block not in seen:
            seen.add(block)
            pending += block.targets
    return False


class _Nesting:
    """P4 has no goto. A block with one way in stands inside that way. A *join*, with several, stands after
    the last block that all of them pass, behind a test of `next_block` unless it cannot be avoided."""

    def __init__(self, start: Block, variables: Variables) -> None:
        self._next = variables.member("next_block")
        order = in_order(start)
        self._ways_in = Counter(target for block in order for target in block.targets)
        self._joins: dict[Block, list[Block]] = {block: [] for block in order}
        self._numbers: dict[Block, int] = {}
        passed: dict[Block, list[Block]] = {start: []}  # on every way to a block
        for number, block in enumerate(order):
            if self._ways_in[block] > 1:
                self._joins[passed[block][-1]].append(block)
                if _can_avoid(passed[block][-1], block):
                    self._numbers[block] = number
            here = [*passed[block], block]
            for target in filter(None, block.targets):
                passed[target] = [earlier for earlier in passed.get(target, here) if earlier in here]

    def _enter(self, target: Block | None) -> list[str]:
        if target in self._numbers:
            return [assignment(self._next, literal(self._numbers[target]))]
        return self.lines(target) if target and self._ways_in[target] == 1 else []

    def lines(self, block: Block) -> list[str]:
        branches = self._enter(block.otherwise)
        for condition, target in reversed(block.arms):
            rest = ["} else {", *c_text.indented(branches)] if branches else []
            branches = [f"if {condition} {{", *c_text.indented(self._enter(target)), *rest, "}"]
        lines = [f"// {block.name}", *block.statements] if block.statements else []
        lines += branches
        for join in self._joins[block]:
            body = self.lines(join)
            if join in self._numbers:
                body = c_text.block(f"if {compare(self._next, '==', literal(self._numbers[join]))}", body)
            lines += body
        return lines


def control_body(start: Block, variables: Variables) -> list[str]:
    return [assignment(variables.member("next_block"), ZERO), *_Nesting(start, variables).lines(start)]

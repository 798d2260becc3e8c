"""Follows the likeliest branches first, until the budget is spent."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, Self

from p4vs._ahead import odds
from p4vs._ahead.cubes import HOLE, REST, Branch, Cube, Fork, Passed
from p4vs._ahead.explorer import Explorer, Grounds, Undecided
from p4vs._ahead.lookups import Lookups
from p4vs._ahead.priorities import depths
from p4vs._ahead.roots import PASS_BITS, first_pass, later_passes
from p4vs._classifier.flow_table import FlowTable
from p4vs._flow import slots as s
from p4vs._learning.lessons import Subject
from p4vs._rules.rule import Rule
from p4vs._translation.bridge import Bridge
from p4vs._translation.masks import TAG_TYPES
from p4vs._translation.translator import Translation
from p4vs._translation.traversal import MAX_ACTIONS, Step

LEARNED_PRIORITY = 1_000_000  # learned megaflows are right wherever they match, so compiled ones lie below

# Work is counted in actions run, and not timed, so that the same rules always give the same entries.
_WORK_AN_ENTRY = 50  # of the budget
_WORK_A_RUN, _WORK_A_LOOKUP, _WORK_A_BRANCH = 15, 3, 3
_WORK_A_PIECE = 2000
_ENTRIES_A_PIECE = 256
_NO_GROUNDS = Grounds()
_TWO_TAGS = tuple(Branch(each, s.ETH_TYPE.mask, is_hole=True) for each in sorted(TAG_TYPES))


class Entry(NamedTuple):
    cube: Cube
    priority: int
    translation: Translation | None  # None: a hole
    grounds: Grounds


@dataclass(slots=True, eq=False)
class _Node:
    cube: Cube
    rules: tuple[Rule | None, ...] = ()  # that its first lookups find
    passed: Passed | None = None
    children: list[Self] | None = None
    translation: Translation | None = None
    grounds: Grounds = _NO_GROUNDS

    def leaves(self) -> Iterator[Self]:
        """In order. A fork with nothing but holes under it becomes one hole."""
        nodes, waiting = [], [self]
        while waiting:
            nodes.append(node := waiting.pop())
            waiting += node.children or ()
        for node in reversed(nodes):
            if node.children and not any(child.children or child.translation for child in node.children):
                node.children = None
        waiting = [self]
        while waiting:
            node = waiting.pop()
            if node.children is None:
                yield node
            else:
                waiting += reversed(node.children)


@dataclass(slots=True, eq=False)
class _Tree:
    root: _Node
    weight: float = 0  # of all that leads to it
    frontier: list[tuple[float, int, _Node]] = field(default_factory=list)  # a heap, by minus the share of that
    place: int = 0  # its latest in the search's heap


class _Forked(Exception):
    def __init__(self, fork: Fork) -> None:
        self.fork = fork


class _Run(Explorer):
    def __init__(self, bridge: Bridge, node: _Node, lookups: Lookups) -> None:
        super().__init__(bridge, node.cube)
        self._node, self._lookups = node, lookups
        self.found = list(node.rules)  # for each lookup in a table that exists
        self._made = 0

    def is_refuted(self, value: int, mask: int) -> bool:
        return self._node.passed is not None and self._node.passed.takes(value, mask)

    def winner(self, step: Step, flow: int, unknown: int, table: FlowTable) -> Rule | None:
        self._made += 1
        if self._made <= len(self.found):
            return self.found[self._made - 1]
        branches = list(self.as_arrived(self._lookups.branches(table, flow, unknown)))
        self.actions_left -= _WORK_A_BRANCH * len(branches)
        if branches[0].mask or branches[0].is_hole:
            if unknown & odds.STATE_BITS and any(branch.mask & odds.STATE_BITS for branch in branches):
                raise Undecided(*(each for each in odds.STATES if self.cube.meets(each.value, each.mask)), HOLE)
            fork = Fork(self.cube, self._node.passed, branches)
            if not (branches := fork.branches) or branches[0].mask or branches[0].is_hole:
                raise _Forked(fork)
        self.found += branches[0].rules
        return self.found[-1]


class Search:
    """The bridge must not change between the pieces of `run`."""

    def __init__(self, bridge: Bridge, ports: Iterable[int], budget: int) -> None:
        self._bridge, self._ports = bridge, [port for port in ports if port not in bridge.tunnels]
        self._room, self._work_left = budget, budget * _WORK_AN_ENTRY
        self._lookups, self._order = Lookups(), count()
        self._trees: defaultdict[int, list[_Tree]] = defaultdict(list)  # by port and recirculation id
        self._heap: list[tuple[float, int, _Tree]] = []
        self._steps: dict[Step, Step] = {}  # so that equal ones are one object
        self._grounds: dict[Grounds, Grounds] = {}
        self.subjects: set[Subject] = set()
        self.entries: list[Entry] = []  # at the end, the highest first
        self.left_to_learn = self.unfinished = 0  # branches that cannot be compiled, and that the budget cut off

    def run(self) -> Iterator[None]:
        """It pauses between pieces. A second call has nothing to do."""
        ports, self._ports = self._ports, []
        for port in ports:
            self._reach(first_pass(port), 1)
        pause_at = self._work_left - _WORK_A_PIECE
        while self._heap and self._work_left > 0:
            _, place, tree = heapq.heappop(self._heap)
            if place == tree.place:
                share, _, node = heapq.heappop(tree.frontier)
                self._follow(tree, node, -share)
                self._queue(tree)
            if self._work_left < pause_at:
                pause_at = self._work_left - _WORK_A_PIECE
                yield
        for tree in (tree for trees in self._trees.values() for tree in trees):
            self.unfinished += len(tree.frontier)
            yield from self._rank(list(tree.root.leaves()))
        self.entries.sort(key=lambda entry: -entry.priority)
        self._trees.clear()
        self._heap.clear()

    def _rank(self, leaves: list[_Node]) -> Iterator[None]:
        for rank in depths([leaf.cube for leaf in leaves], [leaf.translation is None for leaf in leaves]):
            if rank:
                leaf = leaves[rank[0]]
                self.entries.append(Entry(leaf.cube, LEARNED_PRIORITY - 1 - rank[1], leaf.translation, leaf.grounds))
            if not (rank and len(self.entries) % _ENTRIES_A_PIECE):
                yield

    def _queue(self, tree: _Tree) -> None:
        tree.place = next(self._order)
        if tree.frontier:
            heapq.heappush(self._heap, (tree.frontier[0][0] * tree.weight, tree.place, tree))

    def _reach(self, root: Cube, weight: float) -> None:
        trees = self._trees[root.value & PASS_BITS]
        tree = next((each for each in trees if each.root.cube.meets(*root)), None)
        if tree is None:
            if self._room <= 0:
                self.unfinished += 1
                return
            self._room -= 1
            trees.append(tree := _Tree(_Node(root)))
            if self._bridge.pipeline.vlan_limit > 1 and not root.mask & s.ETH_TYPE.mask:
                self._fork(tree, tree.root, 1, Fork(root, None, (*_TWO_TAGS, REST)), ())
            else:
                tree.frontier.append((-1, next(self._order), tree.root))
        tree.weight += weight
        self._queue(tree)

    def _follow(self, tree: _Tree, node: _Node, share: float) -> None:
        state = _Run(self._bridge, node, self._lookups)
        try:
            translation = state.translation()
        except Undecided as undecided:
            self._fork(tree, node, share, Fork(node.cube, node.passed, undecided.branches), tuple(state.found))
        except _Forked as forked:
            self._fork(tree, node, share, forked.fork, tuple(state.found))
        else:
            steps = tuple(map(self._steps.setdefault, translation.steps, translation.steps))
            node.translation, grounds = translation._replace(steps=steps), state.grounds()
            node.grounds = self._grounds.setdefault(grounds, grounds)
            self.subjects.update(translation.subjects)
            for root in later_passes(node.cube, translation.replicas):
                self._reach(root, tree.weight * share)
        node.rules, node.passed = (), None
        self._work_left -= _WORK_A_RUN + _WORK_A_LOOKUP * len(state.steps) + MAX_ACTIONS - state.actions_left

    def _fork(self, tree: _Tree, node: _Node, share: float, fork: Fork, found: tuple[Rule | None, ...]) -> None:
        if len(fork.branches) - 1 > self._room:
            self.unfinished += 1
            return
        self._room -= len(fork.branches) - 1
        node.children = []
        for index, (branch, part) in enumerate(zip(fork.branches, odds.shares(fork.branches), strict=True)):
            child = _Node(Cube(node.cube.value | branch.value, node.cube.mask | branch.mask))
            node.children.append(child)
            if branch.is_hole:
                self.left_to_learn += 1
            else:
                child.rules, child.passed = (
                    found + branch.rules,
                    Passed(fork, index, node.passed) if index else node.passed,
                )
                heapq.heappush(tree.frontier, (-share * part, next(self._order), child))

"""Finds the rules that can never win, because rules above them take all that they match."""

from collections.abc import Iterator

from p4vs._answers.lint.cubes import Cube, among, search
from p4vs._answers.lint.examples import IMPOSSIBLE
from p4vs._answers.lint.tables import Table, cube_of
from p4vs._rules.rule import Rule

_LARGEST_PRUNED = 16


def find_shadows(table: Table) -> Iterator[tuple[Rule, list[Rule]]]:
    """Each with the rules that hide it. A rule that no packet can match is hidden by none."""
    impossible = [each for each in IMPOSSIBLE if each.mask & table.index.used]
    for rule in table.rules:
        cube = cube_of(rule)
        rivals = table.index.meeting(cube) & table.lasting & table.above(rule.priority)
        if any(each.contains(cube) for each in impossible):
            yield rule, []
        elif rivals and (takers := rivals & table.index.reading_only(cube.mask)):
            yield rule, [next(table.each(takers))]
        elif rivals and (cover := search(cube, table.obstacles(rivals), among(impossible)).cover):
            needed = _pruned(cube, cover)
            yield rule, [rival for rival in table.each(rivals) if cube_of(rival) in needed]


def _pruned(cube: Cube, cover: tuple[Cube, ...]) -> set[Cube]:
    """The cover without what it does not need."""
    kept = set(cover)
    for each in cover if len(cover) <= _LARGEST_PRUNED else ():
        if search(cube, among(list(kept - {each}))).cover:
            kept.remove(each)
    return kept

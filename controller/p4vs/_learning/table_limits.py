"""A limit on the rules of one table, at which a new rule is refused or takes the place of one that would time out."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from p4vs._learning.life import Life
from p4vs._rules.rule import Rule


class TableLimit(NamedTuple):
    most: int
    evicts: bool = False
    group_bits: int = 0  # rules that agree in these form a group, and the largest group gives one up


def _expiry(life: Life) -> float:
    ends = ((life.used, life.idle), (life.modified, life.hard))
    return min(since + timeout for since, timeout in ends if timeout)


def one_to_evict(timed: Mapping[Rule, Life], table: int, limit: TableLimit) -> Rule:
    """Of the rules that have a timeout, of which the table must have one."""
    groups: defaultdict[int, list[Rule]] = defaultdict(list)
    for rule in timed:
        if rule.table == table:
            groups[rule.value & limit.group_bits].append(rule)
    largest = max(groups.values(), key=len)
    return min(largest, key=lambda rule: (rule.importance, _expiry(timed[rule])))

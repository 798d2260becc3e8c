"""Megaflows that one translation can speak for, after a change that left every lookup with the rule that it had.

Megaflows whose rules have the very same actions, and that agree in the bits that those actions read,
run the same actions on the same values. So thousands of hosts, each with a rule of its own, need
one translation when the table that they share changes.
"""

from collections.abc import Hashable, Iterable

from p4vs._megaflows.dependencies import R, Record
from p4vs._translation.translator import Translation


def likeness(megaflow: Record) -> Hashable:
    """Equal for the members of a cohort."""
    course = [
        (table, own, constants, exchange, undecided, rule and id(rule.actions))
        for table, rule, own, constants, exchange, undecided in megaflow.steps
    ]
    return (*course, megaflow.subjects, megaflow.lessons, megaflow.buckets)


def spoken_for(speaker: R, translation: Translation, cohort: Iterable[R]) -> list[R]:
    """The members to which the speaker's new translation applies, with nothing changed but their replicas."""
    as_before = (speaker.steps, speaker.subjects, speaker.lessons, speaker.buckets)
    if (translation.steps, translation.subjects, translation.lessons, translation.buckets) != as_before:
        return []
    read, value = translation.acted_on, speaker.flow & translation.acted_on
    return [each for each in cohort if each.flow & read == value and each.mask & read == read]

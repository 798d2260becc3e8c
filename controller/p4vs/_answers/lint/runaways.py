"""Translates a few likely packets, to catch the loops whose state is too intricate to follow."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

from p4vs._answers.jumps import Holder
from p4vs._answers.lint.cubes import among
from p4vs._answers.lint.examples import find_example
from p4vs._answers.lint.findings import Finding, Kind, Severity
from p4vs._answers.lint.subject import Subject
from p4vs._answers.lint.tables import cube_of
from p4vs._flow.slots import PACKET_BITS, bits_of
from p4vs._rules.rule import Rule
from p4vs._translation.translator import Translator

_RULES_TRIED = 100  # of each sort
_ROUNDS = 8  # a rule that a failed translation hit this often is part of the cause
_OF_A_FRAME = PACKET_BITS & ~bits_of("recirc_id", "dp_hash")


def runaways(subject: Subject, turning: Sequence[Rule], known: Collection[frozenset[Holder]]) -> Iterator[Finding]:
    """Tries a packet for each rule of table 0 and each that turns back. `known` loops are not reported again."""
    translator, circles = Translator(subject.pipeline), list(known)
    first = (rule for rule in subject.pipeline.rules if rule.table == 0)
    rules = chain(islice(first, _RULES_TRIED), turning[:_RULES_TRIED])
    for cube in dict.fromkeys(cube_of(rule).keeping(_OF_A_FRAME) for rule in rules):
        flow = find_example(cube, among(()), subject.pipeline.ports)
        if flow is None or not (translation := translator.translate(flow)).error:
            continue
        hits = Counter(step.rule for step in translation.steps if step.rule)
        circle = [rule for rule, count in hits.items() if count >= _ROUNDS]
        if circle and all(each.isdisjoint(circle) for each in circles):
            circles.append(frozenset(circle))
            message = f"a packet goes round these rules until it is dropped: {translation.error}"
            yield Finding(Kind.LOOP, Severity.ERROR, message, tuple(circle), flow)

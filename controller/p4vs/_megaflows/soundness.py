"""Whether a megaflow's mask is wide enough to take a packet that the rules treat otherwise."""

from collections.abc import Iterator

from p4vs._flow.slots import MATCHED_SLOTS
from p4vs._megaflows.rivals import as_seen
from p4vs._rules.rule import Rule
from p4vs._translation.masks import as_rules_see_it, with_prerequisites
from p4vs._translation.translator import Translation, Translator


def _likely_strays(translator: Translator, flow: int, mask: int, translation: Translation) -> Iterator[int]:
    """Packets of the megaflow that may miss a rule that it took, or meet another."""
    for slot in MATCHED_SLOTS:
        if bits := translation.mask & ~mask & slot.mask:
            yield from (flow ^ bits, flow & (mask | ~slot.mask))
    for table, _, own, constants, exchange, undecided in translation.steps:
        for rule in translator.bridge_of(constants).memory.within(table, 0, 0):
            value, bits = as_seen(rule.value, exchange), as_seen(rule.mask, exchange)
            if not (value ^ (flow & own | constants)) & bits & (~own | mask) & ~undecided:
                yield flow ^ (flow ^ value) & bits & own


def _course(translation: Translation) -> tuple[list[Rule | None], list[int]]:
    return [step.rule for step in translation.steps], [replica.port for replica in translation.replicas]


def is_too_wide(translator: Translator, flow: int, mask: int, translation: Translation) -> bool:
    """A translation may now choose other bits than the mask has, so only a packet that goes astray is proof."""
    if not translation.mask & ~mask:
        return False
    if translation.acted_on & ~translation.proofs & ~mask:
        return True
    course, vlan_limit = _course(translation), translator.pipeline.vlan_limit
    for packet in _likely_strays(translator, flow, mask, translation):
        changed = packet ^ flow
        can_exist = with_prerequisites(changed, as_rules_see_it(packet, vlan_limit)) & changed == changed
        if changed and can_exist and _course(translator.translate(packet)) != course:
            return True
    return False

"""Whether a megaflow's mask is wide enough to take a packet that the rules treat otherwise."""

from collections.abc import Iterator

from p4vs._flow.slots import MATCHED_SLOTS
from p4vs._megaflows.rivals import as_seen
from p4vs._translation.masks import as_rules_see_it, with_prerequisites
from p4vs._translation.translator import Translation, Translator


def _likely_strays(translator: Translator, flow: int, mask: int, translation: Translation) -> Iterator[int]:
    """Packets of the megaflow that may miss a rule that it took, or meet another."""
    yield from (flow ^ bits for slot in MATCHED_SLOTS if (bits := translation.mask & ~mask & slot.mask))
    for table, _, own, constants, exchange in translation.steps:
        for rule in translator.memory.within(table, 0, 0):
            value, bits = as_seen(rule.value, exchange), as_seen(rule.mask, exchange)
            if not (value ^ (flow & own | constants)) & bits & (~own | mask):
                yield flow ^ (flow ^ value) & bits & own


def is_too_wide(translator: Translator, flow: int, mask: int, translation: Translation) -> bool:
    """A translation may now choose other bits than the mask has, so only a packet that goes astray is proof."""
    if not translation.mask & ~mask:
        return False
    if translation.acted_on & ~mask:
        return True
    rules, vlan_limit = [step.rule for step in translation.steps], translator.pipeline.vlan_limit
    for packet in _likely_strays(translator, flow, mask, translation):
        changed = packet ^ flow
        can_exist = with_prerequisites(changed, as_rules_see_it(packet, vlan_limit)) & changed == changed
        if changed and can_exist and [step.rule for step in translator.translate(packet).steps] != rules:
            return True
    return False

"""The megaflows that a sequence of packets would leave in an empty cache."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from p4vs._flow.slots import MATCHED_SLOTS
from p4vs._translation.odp import format_actions, format_megaflow
from p4vs._translation.translator import Translation, Translator

JSON_FORMAT = 1


@dataclass
class Needed:
    flow: int  # the first packet
    translation: Translation
    packets: int = 0

    @property
    def match(self) -> str:
        return format_megaflow(self.flow & self.translation.mask, self.translation.mask)

    @property
    def actions(self) -> str:
        return format_actions(self.flow, self.translation.replicas)


def needed_megaflows(translator: Translator, flows: Iterable[int]) -> list[Needed]:
    needed: list[Needed] = []
    by_mask: dict[int, dict[int, Needed]] = {}
    for flow in flows:
        megaflow = next((found for mask, subtable in by_mask.items() if (found := subtable.get(flow & mask))), None)
        if megaflow is None:
            megaflow = Needed(flow, translator.translate(flow))
            mask = megaflow.translation.mask
            by_mask.setdefault(mask, {})[flow & mask] = megaflow
            needed.append(megaflow)
        megaflow.packets += 1
    return needed


def as_odp(needed: Iterable[Needed]) -> str:
    return "".join(f"{megaflow.match}, packets:{megaflow.packets}, actions:{megaflow.actions}\n" for megaflow in needed)


def _described(megaflow: Needed) -> dict[str, object]:
    mask, steps = megaflow.translation.mask, megaflow.translation.steps
    return {
        "match": megaflow.match,
        "actions": megaflow.actions,
        "packets": megaflow.packets,
        "fields": {
            slot.name: {"value": hex(slot.get(megaflow.flow & mask)), "mask": hex(slot.get(mask))}
            for slot in MATCHED_SLOTS
            if slot.mask & mask
        },
        "rules": [{"table": step.table, "file": step.rule.file, "line": step.rule.line} for step in steps if step.rule],
        "error": megaflow.translation.error,
    }


def as_json(needed: Iterable[Needed]) -> str:
    return json.dumps({"format": JSON_FORMAT, "megaflows": list(map(_described, needed))}, indent=2) + "\n"

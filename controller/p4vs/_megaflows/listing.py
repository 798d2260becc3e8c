"""Megaflows as text."""

import json
from collections.abc import Iterable

from p4vs._flow.slots import MATCHED_SLOTS
from p4vs._megaflows.offline import Needed
from p4vs._translation.odp import format_actions, format_megaflow

JSON_FORMAT = 1


def _match(megaflow: Needed) -> str:
    return format_megaflow(megaflow.flow & megaflow.mask, megaflow.mask)


def _actions(megaflow: Needed) -> str:
    return format_actions(megaflow.flow, megaflow.translation.replicas)


def as_odp(needed: Iterable[Needed]) -> str:
    return "".join(
        f"{_match(megaflow)}, packets:{megaflow.packets}, actions:{_actions(megaflow)}\n" for megaflow in needed
    )


def _described(megaflow: Needed) -> dict[str, object]:
    mask, steps = megaflow.translation.mask, megaflow.translation.steps
    return {
        "match": _match(megaflow),
        "actions": _actions(megaflow),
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

"""bmv2's meaning of `@p4vs_memo_of`: a digest of some of the hits that the memo could have served.

It is added to p4c's output, and not written in p4src/, so that no other target pays for it.
"""

import json
from typing import Any

from finsy.proto import p4i

from p4vs._cache.microflows import SAMPLE_DIGEST
from p4vs._p4runtime.schema import misfit
from p4vs_compiler.annotations import read_annotations
from p4vs_compiler.p4c import P4Program

ONE_IN = 32
_DIGEST_ID = p4i.P4Ids.DIGEST << 24 | 1
_LEARN_LIST, _NO_LEARN_LIST = 1, 0
_DRAW = {"type": "field", "value": [SAMPLE_DIGEST, "draw"]}

Json = dict[str, Any]


def _number(value: int) -> Json:
    return {"type": "hexstr", "value": hex(value)}


def _expression(**parts: object) -> Json:
    return {"type": "expression", "value": parts}


def _sampling_primitives() -> list[Json]:
    drawn = _expression(op="==", left=_DRAW, right=_number(1))
    learn_list = _expression(op="?", cond=drawn, left=_number(_LEARN_LIST), right=_number(_NO_LEARN_LIST))
    return [
        {"op": "modify_field_rng_uniform", "parameters": [_DRAW, _number(1), _number(ONE_IN)]},
        {"op": "generate_digest", "parameters": [_number(0), {"type": "expression", "value": learn_list}]},
    ]


def _declare_draw(config: Json) -> None:
    def next_id(section: str) -> int:
        return 1 + max(int(each["id"]) for each in config[section])

    kind = {"name": SAMPLE_DIGEST, "id": next_id("header_types"), "fields": [["draw", 32, False]]}
    config["header_types"].append(kind)
    header = {"name": SAMPLE_DIGEST, "id": next_id("headers"), "header_type": SAMPLE_DIGEST, "metadata": True}
    config["headers"].append(header)


def _table(p4info: p4i.P4Info, name: str) -> p4i.Table:
    for table in p4info.tables:
        if name in (table.preamble.name, table.preamble.alias):
            return table
    raise misfit(f"it has no table '{name}'")


def with_sampling(program: P4Program) -> P4Program:
    """Leaves alone a program with no memo, and one that has a digest already: a packet can have only one."""
    p4info = p4i.P4Info()
    p4info.CopyFrom(program.p4info)
    megaflow = _table(p4info, "megaflow").preamble.name
    annotations = read_annotations(p4info)
    if p4info.digests or megaflow not in annotations.memoized:
        return program
    config = json.loads(program.device_config)
    tables = {table["name"]: table for pipeline in config["pipelines"] for table in pipeline["tables"]}

    elements = []
    members = p4info.type_info.structs[SAMPLE_DIGEST].members
    for table in (_table(p4info, "microflow"), _table(p4info, "live_flow")):
        for field, key in zip(table.match_fields, tables[table.preamble.name]["key"], strict=True):
            if key["mask"] is not None:
                return program  # a digest carries whole fields
            members.add(name=field.name).type_spec.bitstring.bit.bitwidth = field.bitwidth
            elements.append({"type": "field", "value": key["target"]})
    digest = p4info.digests.add(preamble=p4i.Preamble(id=_DIGEST_ID, name=SAMPLE_DIGEST, alias=SAMPLE_DIGEST))
    digest.type_spec.struct.name = SAMPLE_DIGEST
    config["learn_lists"] = [{"id": _LEARN_LIST, "name": SAMPLE_DIGEST, "elements": elements}]

    _declare_draw(config)
    on_hit = set(tables[megaflow]["action_ids"]) - {tables[megaflow]["default_entry"]["action_id"]}
    for action in config["actions"]:
        if action["id"] in on_hit and action["name"] not in annotations.miss_actions:
            action["primitives"] += _sampling_primitives()
    return P4Program(json.dumps(config).encode(), p4info)

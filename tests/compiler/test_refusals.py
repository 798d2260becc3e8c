"""A construct that the back end lacks is an error that names it."""

import json
import shutil
from pathlib import Path

import pytest

from p4vs_compiler.backend import compile_program
from p4vs_compiler.errors import CompileError, UnsupportedError
from p4vs_compiler.p4c import P4C, run_p4c
from p4vs_compiler.program import Json, Program, walk
from tests.compiler.harness import HERE, committed


def call(op: str) -> Json:
    return {"primitives": [{"op": op, "parameters": []}]}


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("Route.forward", call("clone_ingress_pkt_to_egress"), "clone (in Route.forward)"),
        ("Route.forward", call("modify_field_rng_uniform"), "random (in Route.forward)"),
        ("Route.forward", call("never_heard_of"), "never_heard_of (in Route.forward)"),
        ("deparser", call("assign"), "assign (in the deparser)"),
        ("dst", {"match_type": "range"}, "match kind range (in table Route.routes)"),
        ("calc", {"algo": "crc16_custom"}, "hash algorithm crc16_custom"),
        ("ingress", {"action_profiles": [{"name": "paths", "selector": {}}]}, "action_selector (in paths)"),
        ("egress", {"name": "third"}, "an architecture other than v1model"),
        ("next_hop", {"bitwidth": 129}, "a value wider than 128 bits"),
        (None, {"register_arrays": [{"name": "vast", "size": 1 << 30, "bitwidth": 32}]}, "more than 1 GiB"),
        (None, {"learn_lists": [{"name": "seen"}]}, "digest (in seen)"),
        (None, {"parse_vsets": [{"name": "types"}]}, "value_set (in types)"),
        (None, {"extern_instances": [{"name": "mine"}]}, "extern object (in mine)"),
    ],
)
def test_in_p4cs_output(name: str | None, change: Json, said: str) -> None:
    router = committed("router")
    document = json.loads(router.device_config)
    next(item for item in walk(document) if item.get("name") == name).update(change)
    with pytest.raises(UnsupportedError) as refusal:
        compile_program(json.dumps(document).encode(), router.p4info)
    assert said in str(refusal.value)


def test_a_field_after_a_varbit_is_only_for_callers_that_ask() -> None:
    with pytest.raises(UnsupportedError, match="a field after a varbit"):
        Program(json.loads(committed("workout").device_config))


@pytest.mark.parametrize(
    ("annotation", "said"),
    [
        ("@p4vs_memo(routes)", "unknown annotation @p4vs_memo"),
        ("@p4vs_memo_of(absent)", "names 'absent', which is not a table"),
        ("@p4vs_hold_by(src)", "names 'src', which is not in its key"),
    ],
)
def test_a_bad_annotation(annotation: str, said: str) -> None:
    router = committed("router")
    router.p4info.tables[0].preamble.annotations.append(annotation)
    with pytest.raises(CompileError, match=said):
        compile_program(router.device_config, router.p4info)


@pytest.mark.skipif(not shutil.which(P4C), reason=f"{P4C} IS NOT ON PATH, so no source is compiled")
@pytest.mark.parametrize(
    ("declaration", "statement", "said"),
    [
        ("", "clone(CloneType.I2E, 1);", "clone"),
        ("", "random(hdr.ipv4.id, 0, 9);", "random"),
        ("", "digest(1, hdr.ipv4.src);", "digest"),
        ("", "assert(hdr.ipv4.id != 0);", "assert"),
        ("register<bit<200>>(1) wide;", "wide.write(0, 1);", "wider than 128 bits"),
    ],
)
def test_in_a_source(tmp_path: Path, declaration: str, statement: str, said: str) -> None:
    text = (HERE / "router/router.p4").read_text()
    source = tmp_path / "edited.p4"
    source.write_text(text.replace("table routes", f"{declaration} table routes").replace("routes.apply();", statement))
    program = run_p4c(source)
    with pytest.raises(UnsupportedError, match=said):
        compile_program(program.device_config, program.p4info)

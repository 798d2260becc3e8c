"""p4c's committed output is that of the sources beside it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from p4vs_compiler.backend import compile_program
from p4vs_compiler.p4c import P4C, P4Program, p4c_version, run_p4c, saved_output, variant_for

ROOT = Path(__file__).parents[2]
SOURCES = [
    config.parents[1] / f"{config.stem}.p4"
    for top in sorted(ROOT.glob("[!.]*/"))
    for config in sorted(top.glob("**/generated/*.json"))
    if config.name != "manifest.json" and (config.parents[1] / f"{config.stem}.p4").exists()
]
each_source = pytest.mark.parametrize(
    ("source", "variant"),
    [(source, variant) for source in SOURCES for variant in sorted({"", variant_for(source, "bmv2")})],
    ids=lambda part: str(part.relative_to(ROOT)) if isinstance(part, Path) else part or "plain",
)


def saved(source: Path, variant: str) -> P4Program:
    program = saved_output(source, source.parent / "generated" / variant)
    assert program, f"generated/ is stale; run `python -m p4vs_compiler {source.relative_to(ROOT)}`"
    return program


def test_the_programs_are_found() -> None:
    assert {"p4vs", "router", "tally", "workout"} <= {source.stem for source in SOURCES}


@each_source
def test_it_matches_the_hash_of_its_sources(source: Path, variant: str) -> None:
    assert saved(source, variant).p4info.tables


@each_source
def test_it_holds_no_local_path(source: Path, variant: str) -> None:
    for file in (source.parent / "generated" / variant).glob("*.*"):
        assert not re.findall(r'source_info|p4include|["\s](?:\.{0,2}/[\w.-]+){2,}', file.read_text()), file


@each_source
@pytest.mark.skipif(not shutil.which(P4C), reason=f"{P4C} IS NOT ON PATH, so its committed output is not compared")
def test_p4c_makes_it_again(source: Path, variant: str) -> None:
    old, new = saved(source, variant), run_p4c(source, variant)
    if json.loads((source.parent / "generated/manifest.json").read_text())["p4c"] == p4c_version():
        assert new == old
        return
    assert comparable(new) == comparable(old)
    assert "p4_ingress" in compile_program(new.device_config, new.p4info)["program_code.h"]


def comparable(program: P4Program) -> dict[str, list[str]]:
    """The P4Info, less what one version of p4c fills in and another does not."""
    p4info = type(program.p4info)()
    p4info.CopyFrom(program.p4info)
    for table in p4info.tables:
        table.ClearField("initial_default_action")
        table.ClearField("has_initial_entries")
    sections = ("tables", "actions", "counters", "direct_counters", "registers", "controller_packet_metadata")
    return {name: sorted(map(str, getattr(p4info, name))) for name in sections}

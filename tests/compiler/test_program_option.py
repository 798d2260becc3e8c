"""`--program`, as a user meets it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from p4vs._p4runtime.client import Client
from p4vs._p4runtime.program import load_program
from p4vs_compiler.p4c import P4C, source_files, sources_hash
from tests.compiler.harness import HERE, committed
from tests.support.command import daemon, p4vs, refusal, write_pcap

ROUTER = HERE / "router"
needs_p4c = pytest.mark.skipif(not shutil.which(P4C), reason=f"{P4C} IS NOT ON PATH, so no source is compiled")


@pytest.fixture
def router(tmp_path: Path) -> Path:
    return Path(shutil.copytree(ROUTER, tmp_path / "router"))


def refused(program: Path, **environment: str) -> str:
    socket = f"unix:{program.parent}/s"
    return refusal("datapath", "--p4runtime", socket, "--program", program, env=os.environ | environment)


@pytest.mark.parametrize("file", ["router.p4", "generated/router.json"])
def test_datapath_serves_it(file: str, tmp_path: Path) -> None:
    with (
        daemon("datapath", "--p4runtime", f"unix:{tmp_path}/s", "--program", ROUTER / file) as started,
        Client(started.address, lambda _: None) as client,
    ):
        assert client.loaded_program() == committed("router")


def test_replay_refuses_one_that_is_not_a_switch(tmp_path: Path) -> None:
    (tmp_path / "flows.txt").write_text("actions=2")
    capture = write_pcap(tmp_path / "in.pcap", [(0, bytes(60))])
    said = refusal("replay", tmp_path, f"--in=1={capture}", "--out", tmp_path, "--program", ROUTER / "router.p4")
    assert "does not fit the controller: it has no table" in said


def test_export_writes_its_source(tmp_path: Path) -> None:
    p4vs("export", "--program", HERE / "workout/workout.p4", "--out", tmp_path)
    assert sources_hash(tmp_path / "workout.p4") == sources_hash(HERE / "workout/workout.p4")
    assert not (tmp_path / "p4vs.p4").exists()
    assert load_program(tmp_path / "p4vs.json") == committed("workout")


@pytest.mark.parametrize("name", ["router.p4info.txtpb", "router.p4.p4info.txt"])
def test_p4info_is_found_under_its_usual_names(router: Path, name: str) -> None:
    (router / "generated/p4info.txtpb").rename(router / "generated" / name)
    assert load_program(router / "generated/router.json") == committed("router")


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("router.json", None, "router.json: cannot read it"),
        ("router.json", b'{"pipelines": \xff', "router.json: the program is not JSON"),
        ("router.json", b"[" * 10**5, "router.json: the program is not JSON"),
        ("router.json", b"[]", "router.json: this is not p4c's JSON"),
        ("p4info.txtpb", None, "has no P4Info beside it; add `--p4runtime-files"),
        ("p4info.txtpb", b"\n\xff{", "p4info.txtpb:2:1"),
        ("p4info.txtpb", b'tables { preamble { name: "other" } }', "has 'other', which"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_output(router: Path, file: str, content: bytes | None, said: str) -> None:
    path = router / "generated" / file
    path.unlink() if content is None else path.write_bytes(content)
    assert said in refused(router / "generated/router.json")


def test_json_with_a_part_missing(router: Path) -> None:
    config = router / "generated/router.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"headers": []}))
    assert "is not as p4c writes it" in refused(config)


def test_a_file_that_is_no_program(tmp_path: Path) -> None:
    assert "ends in .p4" in refused(tmp_path / "notes.txt")
    assert "absent.p4: cannot read it" in refused(tmp_path / "absent.p4")


def test_an_edited_source_needs_p4c(router: Path) -> None:
    with (router / "router.p4").open("a") as source:
        source.write("// edited\n")
    assert f"{P4C} is not on PATH" in refused(router / "router.p4", PATH=str(router), P4VS_CACHE=str(router / "cache"))


def test_the_hash_follows_includes(tmp_path: Path) -> None:
    main, shared = tmp_path / "app/main.p4", tmp_path / "shared.h"
    main.parent.mkdir()
    main.write_text('#include <core.p4>\n# include "../shared.h"\n')
    shared.write_text('#include "app/main.p4"\n#include "absent.p4"\n')
    before = sources_hash(main)
    (main.parent / "other.p4").write_text("")
    assert source_files(main) == [main, shared] and sources_hash(main) == before
    shared.write_text("")
    assert sources_hash(main) != before


@needs_p4c
@pytest.mark.parametrize(("text", "said"), [("header h {\n  bit<8> }", "bad.p4(2)"), ("const bit<8> a = 1;", "main")])
def test_p4c_refuses(tmp_path: Path, text: str, said: str) -> None:
    (tmp_path / "bad.p4").write_text(text)
    done = p4vs("export", "--program", tmp_path / "bad.p4", "--out", tmp_path / "out", check=False)
    assert done.returncode == 1 and done.stderr.count("p4vs: error: ") == 1 and said in done.stderr
    assert not (tmp_path / "out").exists()


@needs_p4c
def test_a_table_that_p4c_drops_leaves_p4info(router: Path) -> None:
    source = router / "router.p4"
    dead_code = "bit<8> never = 0; if (never == 1) { interfaces.apply(); }"
    source.write_text(source.read_text().replace("interfaces.apply();", dead_code))
    assert [table.preamble.alias for table in load_program(source).p4info.tables] == ["routes"]

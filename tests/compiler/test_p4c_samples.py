"""p4c's own v1model samples, which we did not write: each must pass, or be refused by name.

P4VS_P4C_SAMPLES names p4c's testdata/p4_16_samples. A refusal is reported as an expected failure.
"""

import os
from pathlib import Path

import pytest

from p4vs._errors import P4vsError
from p4vs._p4runtime.program import load_program
from p4vs_compiler.backend import compile_program
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.p4c import source_files
from tests.compiler import stf
from tests.compiler.harness import running

FOLDER = os.environ.get("P4VS_P4C_SAMPLES")
pytestmark = pytest.mark.skipif(
    not FOLDER, reason="P4C'S SAMPLES WERE NOT RUN; set P4VS_P4C_SAMPLES to p4c's testdata/p4_16_samples"
)


def is_v1model_sample(source: Path) -> bool:
    return source.with_suffix(".stf").exists() and any(b"v1model.p4" in f.read_bytes() for f in source_files(source))


SAMPLES = sorted(filter(is_v1model_sample, Path(FOLDER).glob("*-bmv2.p4"))) if FOLDER else []


def refusal_of(source: Path) -> str | None:
    try:
        program = load_program(source)
        compile_program(program.device_config, program.p4info)
    except UnsupportedError as error:
        return str(error)
    except P4vsError as error:
        if "unknown extern" not in str(error):  # which p4c itself refuses by name
            raise
        return str(error).splitlines()[1]
    return None


@pytest.mark.parametrize("source", SAMPLES, ids=lambda source: source.stem)
def test_sample(source: Path) -> None:
    if refusal := refusal_of(source):
        pytest.xfail(refusal)
    script = stf.commands(source.with_suffix(".stf"))
    with running(load_program(source), stf.ports_of(script)) as datapath:
        stf.Player(datapath).play(script)


def test_at_most_a_fifth_are_refused() -> None:
    assert SAMPLES, f"{FOLDER} has no v1model sample with an .stf file"
    assert sum(refusal_of(source) is not None for source in SAMPLES) <= len(SAMPLES) / 5

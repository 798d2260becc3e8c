"""The fuzzers' checks, briefly and with fixed seeds."""

import re
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from fuzz import captures, rules
from tests.syntax.spellings import Spellings

ODD = [*"()[]\"'/*-+|#=$\\`<>{}\n \u00b2\u0663", "..", "-1", "0x", "9" * 5000, "delete ", *rules.WORDS[::7]]


def test_damaged_rules():
    rng = Random(1)
    spellings = Spellings(rng)
    texts = [seed.decode() for seed in rules.SEEDS] * 10 + [" " + spellings.rule(1) for _ in range(200)]
    pieces = [re.findall(r"\w+|->|\W", text) for text in texts]
    for _ in range(3000):
        line = list(rng.choice(pieces))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(1, len(line))
            line[at : at + rng.randrange(2)] = [rng.choice(rng.choice((ODD, rng.choice(pieces), [""])))]
        rules.check("".join(line).encode())


def test_damaged_captures():
    rng = Random(1)
    for _ in range(20_000):
        clean = rng.choice(captures.SEEDS)
        data = bytearray(clean[: rng.choice((len(clean), rng.randrange(1, len(clean))))])
        for _ in range(rng.randrange(4)):
            data[rng.randrange(len(data))] = rng.choice((0, 1, 255, rng.getrandbits(8)))
        captures.check(bytes(data))


@pytest.mark.parametrize("reader", ["rules", "captures"])
def test_atheris_runs(reader, tmp_path):
    pytest.importorskip("atheris", reason="NOT FUZZED: pip install atheris")
    command = [sys.executable, "-m", "fuzz", reader, tmp_path, "-seed=1", "-runs=1000"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0 and "Done 1000 runs" in done.stderr, done.stdout + done.stderr

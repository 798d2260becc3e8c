"""The .stf runner fails a wrong packet, so that its passes mean something."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.compiler import stf
from tests.compiler.harness import Datapath, committed, running

DEPOSIT = "packet 0 03 0005"  # answered by 000005 00000000 03 0005


@pytest.fixture(scope="module")
def tally() -> Iterator[Datapath]:
    with running(committed("tally"), [0, 1]) as datapath:
        yield datapath


@pytest.mark.parametrize(
    ("script", "passes"),
    [
        (f"{DEPOSIT}\nexpect 0 000005 ******** 03 0005 $  # all of it", True),
        (f"{DEPOSIT}\nexpect 0 000005", True),
        (f"add frozen 1 account:0x*3 NoAction()\n{DEPOSIT}\nexpect 0 000000", True),
        (f"{DEPOSIT}\nexpect 0 000006", False),
        (f"{DEPOSIT}\nexpect 0 000005 $", False),
        (f"{DEPOSIT}\nexpect 0 000005 ******** 03 0005 **", False),
        (f"{DEPOSIT}\nexpect 1 000005", False),
        (f"{DEPOSIT}\n{DEPOSIT}\nexpect 0 000005", False),
        (DEPOSIT, False),
    ],
)
def test_verdict(tally: Datapath, tmp_path: Path, script: str, passes: bool) -> None:
    tally.reset()
    (tmp_path / "test.stf").write_text(script)
    with nullcontext() if passes else pytest.raises(AssertionError, match="port 0"):
        stf.Player(tally).play(stf.commands(tmp_path / "test.stf"))

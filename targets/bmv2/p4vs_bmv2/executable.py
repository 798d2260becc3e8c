"""Finds simple_switch_grpc, and asks it what it is."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from p4vs._errors import P4vsError

NAME = "simple_switch_grpc"
_OLDEST, _TOO_NEW = (1, 15), (2, 0)
_ANSWER_SECONDS = 20
_HOW_TO_GET = (
    "build bmv2 1.15 with P4Runtime support from github.com/p4lang/behavioral-model, "
    f"and put {NAME} on PATH or name it with --switch FILE"
)


@dataclass(frozen=True)
class Executable:
    path: Path
    options: frozenset[str]  # they depend on its version and on how it was built


def _ask(path: Path, option: str) -> str:
    try:
        done = subprocess.run(
            [path, option],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_ANSWER_SECONDS,
        )
    except OSError as error:
        raise P4vsError(f"cannot run {path} ({error.strerror}); {_HOW_TO_GET}") from None
    except subprocess.TimeoutExpired:
        raise P4vsError(f"{path} does not answer {option}; {_HOW_TO_GET}") from None
    return done.stdout.decode(errors="replace").strip()


def find_executable(named: Path | None) -> Executable:
    found = named or shutil.which(NAME)
    if found is None:
        raise P4vsError(f"cannot find {NAME}; {_HOW_TO_GET}")
    path = Path(found).absolute()
    answer = _ask(path, "--version").partition("\n")[0]
    version = re.match(r"(\d+)\.(\d+)\.\d+", answer)
    if not version:
        raise P4vsError(f"{path} is not a working {NAME}: to --version it says {answer[:200]!r}; {_HOW_TO_GET}")
    if not _OLDEST <= (int(version[1]), int(version[2])) < _TOO_NEW:
        raise P4vsError(f"{path} is version {version[0]}, and p4vs needs 1.15 or a later 1.x; {_HOW_TO_GET}")
    options = frozenset(re.findall(r"--[a-z0-9-]+", _ask(path, "--help")))
    if "--grpc-server-addr" not in options:
        raise P4vsError(f"{path} has no P4Runtime server, so it is not {NAME}; {_HOW_TO_GET}")
    return Executable(path, options)

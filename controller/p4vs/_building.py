"""Build steps whose outputs are kept in the cache folder, under a hash of all that goes into them."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from p4vs._errors import P4vsError

_ERROR_LINES_SHOWN = 30
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*"([^"\n\0]+)"', re.MULTILINE)
_UNUSED_SECONDS = 21 * 24 * 3600


def c_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC") or "gcc")


def digest(*parts: str | bytes | Iterable[Path]) -> str:
    """Files count by their names and contents, not by where they are."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, (str, bytes)):
            total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
        else:
            for path in sorted(part):
                total.update(digest(path.name, path.read_bytes()).encode())
    return total.hexdigest()[:24]


def run(what: str, command: Sequence[str]) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = "\n".join(done.stderr.splitlines()[:_ERROR_LINES_SHOWN])
        raise P4vsError(f"cannot build {what}; p4vs is tested with Debian 12's compilers and libraries.\n{said}")


def with_headers(source: Path, folders: Sequence[Path]) -> set[Path]:
    """The source, and every file that it includes with quotes from beside the includer or from these folders."""
    found, pending = set(), [source]
    while pending:
        file = pending.pop().resolve()
        if file not in found:
            found.add(file)
            for name in _INCLUDE.findall(file.read_bytes()):
                places = (folder / os.fsdecode(name) for folder in (file.parent, *folders))
                pending += [place for place in places if place.is_file()][:1]
    return found


def reuse(output: Path) -> bool:
    """Whether it exists. If so, it is marked as used."""
    with suppress(OSError):
        os.utime(output)
    return output.exists()


def prune(folder: Path) -> None:
    for path in folder.glob("*"):
        with suppress(OSError):  # another build may be pruning too
            if path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def claimed(output: Path, *, wait: bool = True) -> Iterator[bool]:
    """Says whether the caller must make `output`: it is missing, and no other build is making it."""
    output.parent.mkdir(parents=True, exist_ok=True)
    lock_file = output.with_name(f"{output.name}.lock")
    with lock_file.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            yield False
            return
        yield not output.exists()
        if output.exists():  # then whoever still waits for the lock has nothing to do
            lock_file.unlink(missing_ok=True)


@dataclass(frozen=True)
class Step:
    name: str
    output: Path
    command: list[str]  # without `-o OUTPUT`

    def make(self, *, wait: bool = True) -> bool:
        """False only if it did not `wait` for another build that is making the same."""
        with claimed(self.output, wait=wait) as ours:
            if ours:
                partial = self.output.with_name(f"{self.output.name}.partial")
                run(self.name, [*self.command, "-o", str(partial)])
                partial.replace(self.output)
        return self.output.exists()


def _finished(pool: ThreadPoolExecutor, steps: list[Step]) -> Iterator[Step]:
    """Steps that another build has in hand come last, so that both builds share the work."""
    made = pool.map(lambda step: step.make(wait=False), steps)
    in_other_hands = []
    for step, done in zip(steps, made, strict=True):
        if done:
            yield step
        else:
            in_other_hands.append(step)
    yield from (step for step in in_other_hands if step.make())


def make_all(title: str, steps: Sequence[Step]) -> None:
    """Makes what is missing, on all CPUs, and shows how far it has got."""
    pending = [step for step in steps if not reuse(step.output)]
    on_terminal = sys.stderr.isatty()
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        if pending:
            print(f"p4vs: {title}; later starts reuse it", file=sys.stderr, flush=True)
        for count, step in enumerate(_finished(pool, pending), 1):
            line = f"p4vs: [{count}/{len(pending)}] {step.name}"
            if on_terminal:
                print(f"\r\x1b[K{line}", end="\n" * (count == len(pending)), file=sys.stderr, flush=True)
            elif count % 8 == 1 or count == len(pending):
                print(line, file=sys.stderr, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)

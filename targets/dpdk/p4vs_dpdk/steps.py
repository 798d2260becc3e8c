"""Build steps whose outputs are kept in the cache folder, under a hash of all that goes into them."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from p4vs._errors import P4vsError

_ERROR_LINES_SHOWN = 30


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


@dataclass(frozen=True)
class Step:
    name: str
    output: Path
    command: list[str]  # without `-o OUTPUT`

    def make(self) -> None:
        if self.output.exists():
            return
        self.output.parent.mkdir(parents=True, exist_ok=True)
        partial = self.output.with_name(f"{self.output.name}.partial")
        run(self.name, [*self.command, "-o", str(partial)])
        partial.replace(self.output)


def make_all(title: str, steps: Sequence[Step]) -> None:
    """Makes what is missing, on all CPUs, and shows how far it has got."""
    pending = [step for step in steps if not step.output.exists()]
    on_terminal = sys.stderr.isatty()
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        if pending:
            print(f"p4vs: {title}; later starts reuse it", file=sys.stderr, flush=True)
        jobs = {pool.submit(step.make): step for step in pending}
        for count, job in enumerate(as_completed(jobs), 1):
            job.result()
            line = f"p4vs: [{count}/{len(pending)}] {jobs[job].name}"
            if on_terminal:
                print(f"\r\x1b[K{line}", end="\n" * (count == len(pending)), file=sys.stderr, flush=True)
            elif count % 8 == 1 or count == len(pending):
                print(line, file=sys.stderr, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)

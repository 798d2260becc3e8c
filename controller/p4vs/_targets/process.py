"""A target's process: started with its output in a file, and always stopped."""

import fcntl
import math
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from p4vs._errors import LostError, P4vsError

_STOP_SECONDS = 10
_LOG_LINES_SHOWN = 15
_OWNER_ONLY = 0o177  # for the sockets that it makes


def stay_off(cores: tuple[int, ...]) -> None:
    """Moves this process's threads off the forwarding CPUs, if there is another."""
    if others := os.sched_getaffinity(0) - set(cores):
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), others)


class TargetProcess:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        log: Path,
        fds: Sequence[int],
        environment: Mapping[str, str],
        umask: int = -1,
    ) -> None:
        self.name, self._log = name, log
        try:
            with log.open("wb") as output:
                # In a session of its own, so that Ctrl-C reaches only us, and we stop it in good order.
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=fds,
                    env=environment,
                    start_new_session=True,
                    umask=umask,
                )
        except OSError as error:
            raise P4vsError(
                f"cannot start {command[0]} ({error.strerror}); `p4vs doctor` says what is missing"
            ) from None
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        # When a target dies, its connection is seen to break first. Its death says more.
        died = self.wait(1 if isinstance(error, LostError) else 0)
        if not died:
            self._process.terminate()
            if not self.wait(_STOP_SECONDS):
                self.kill()
        status = self._process.returncode
        if (error is None and status not in (0, -signal.SIGTERM)) or (died and isinstance(error, LostError)):
            raise self.death() from None

    def wait(self, seconds: float | None) -> bool:
        """Whether it has ended."""
        try:
            # A wait with no limit would sleep through a signal that came just before it, or to another thread.
            self._process.wait(math.inf if seconds is None else seconds)
        except subprocess.TimeoutExpired:
            return False
        return True

    def kill(self, *, waits: bool = True) -> None:
        """Once it has ended, it holds no device and no address."""
        self._process.kill()
        self.wait(None if waits else 0)

    def output(self) -> list[str]:
        return self._log.read_text(errors="replace").splitlines()

    @property
    def status(self) -> int:
        self.wait(None)
        return self._process.returncode

    def ending(self, advice: str = "") -> str:
        """Waits for it. Says how it ended, with its last words."""
        status = self.status
        how = f"was killed by {signal.strsignal(-status)!r}" if status < 0 else f"exited with status {status}"
        lines = self.output()  # a sanitizer's report has its cause at the start, and a log at the end
        if len(lines) > 2 * _LOG_LINES_SHOWN:
            lines[_LOG_LINES_SHOWN:-_LOG_LINES_SHOWN] = ["..."]
        said = "".join(f"\n  {line}" for line in lines)
        return f"{how}{advice}{'. It said:' + said if said else ''}"

    def death(self) -> P4vsError:
        return P4vsError(f"the {self.name} target {self.ending('; start p4vs again')}")


@contextmanager
def tethered(name: str, command: Sequence[str], log: Path) -> Iterator[TargetProcess]:
    """For a program that does not watch for our end. The kernel kills it when we are gone, however we go."""
    reading, writing = os.pipe()
    with (
        os.fdopen(reading, "rb") as theirs,
        os.fdopen(writing, "wb"),
        TargetProcess(name, command, log, [reading], os.environ, _OWNER_ONLY) as process,
    ):
        # The pipe's only event is our end closing. Unlike PR_SET_PDEATHSIG, this outlives the thread
        # that started the program, and reaches what a wrapper script starts.
        fcntl.fcntl(theirs, fcntl.F_SETOWN, -process.pid)
        fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        theirs.close()
        yield process

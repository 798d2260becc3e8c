"""The `capture` command."""

import os
import signal
import stat
import sys
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from p4vs._captures.filters import compile_filter
from p4vs._captures.live import capturing
from p4vs._captures.protocol import LONGEST_FRAME, Kind, Request
from p4vs._cli.messages import say
from p4vs._control_socket import run_command
from p4vs._errors import P4vsError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Direction(StrEnum):
    IN = "in"
    OUT = "out"
    BOTH = "both"


_KINDS = {Direction.IN: Kind.IN, Direction.OUT: Kind.OUT, Direction.BOTH: Kind.IN | Kind.OUT, None: Kind(0)}


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


@contextmanager
def _output(path: Path | None) -> Iterator[Callable[[bytes], None]]:
    if path is None:
        yield partial(_write_all, sys.stdout.fileno())
        return
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_CLOEXEC, 0o600)
    try:
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.fchmod(descriptor, 0o600)
            os.ftruncate(descriptor, 0)
        yield partial(_write_all, descriptor)
    except OSError as error:
        error.filename = path
        raise
    finally:
        os.close(descriptor)


def _ending_after(seconds: float | None) -> Callable[[], bool]:
    """The first signal ends the capture in good order, and a second at once."""
    deadline = [time.monotonic() + seconds if seconds is not None else float("inf")]

    def stop(*_: object) -> None:
        deadline[0] = 0
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.default_int_handler)

    for each in _STOP_SIGNALS:
        signal.signal(each, stop)
    return lambda: time.monotonic() >= deadline[0]


def capture(
    unixctl: Annotated[Path, typer.Option(metavar="PATH", help="The control socket that `p4vs run` was given.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[FILTER]", help="In tcpdump's syntax, such as 'tcp port 80'.")
    ] = None,
    port: Annotated[
        list[str] | None, typer.Option(metavar="PORT", help="A number, a name or underlay. May be repeated.")
    ] = None,
    direction: Annotated[Direction | None, typer.Option(help="[default: both, or with --drops neither]")] = None,
    drops: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Packets dropped for this reason, or all. May be repeated.")
    ] = None,
    match: Annotated[str, typer.Option(metavar="MATCH", help="An OpenFlow match, such as tcp,tp_dst=80.")] = "",
    out: Annotated[
        Path | None, typer.Option("--out", "-w", metavar="FILE", help="Where to write.  [default: standard output]")
    ] = None,
    count: Annotated[int | None, typer.Option("--count", "-c", min=1, metavar="N", help="End after N packets.")] = None,
    duration: Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="End after this long.")] = None,
    snap_length: Annotated[
        int, typer.Option("--snap-length", "-s", min=0, metavar="BYTES", help="Keep so much of each. 0 keeps all.")
    ] = 0,
) -> None:
    """Capture a running switch's packets or drops as pcapng."""
    path = None if str(out) == "-" else out
    if path is None and sys.stdout.isatty():
        raise P4vsError("pcapng is not for a terminal; give --out FILE, or pipe it to `tshark -r -`")
    kept = min(snap_length or LONGEST_FRAME, LONGEST_FRAME)
    request = Request(
        kinds=_KINDS[direction] | Kind.DROPS if drops else _KINDS[direction or Direction.BOTH],
        ports=port or [],
        drops=[name for names in drops or () for name in names.split(",")],
        snap_length=LONGEST_FRAME if match else kept,  # a match is tested here, on the whole frame
        filter=b64encode(compile_filter(" ".join(words or ()))).decode(),
        match=match,
    )
    with capturing(partial(run_command, unixctl), request, kept) as live, _output(path) as write:
        is_over = _ending_after(duration)
        say(None, "capturing")
        live.copy_to(write, count, is_over)
    say(None, f"{live.written} packets captured, {live.lost} lost")

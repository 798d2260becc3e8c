"""The `top` command."""

import os
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Annotated

import typer

from p4vs._cli.doctor import checked_seconds
from p4vs._errors import P4vsError

if TYPE_CHECKING:
    from p4vs._monitoring.window import Window

_PLAIN_WIDTH = 100_000  # so that nothing is cut
_REDRAW_SECONDS = 0.25  # for a terminal whose size has changed
_QUIT = object()


@contextmanager
def _watching_keys(events: SimpleQueue[object]) -> Iterator[None]:
    def watch() -> None:
        with suppress(OSError):
            while os.read(sys.stdin.fileno(), 1) not in (b"q", b"Q", b""):
                pass
        events.put(_QUIT)

    if not sys.stdin.isatty():
        yield
        return
    settings = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        threading.Thread(target=watch, daemon=True).start()
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)


def _follow(path: Path, interval: float, events: SimpleQueue[object]) -> None:
    """It goes on through a restart of the switch."""
    from p4vs._monitoring.window import windows

    while True:
        try:
            for window in windows(path, interval, with_flows=True):
                events.put(window)
        except P4vsError as error:
            events.put(str(error))
            time.sleep(interval)


def _show_live(path: Path, interval: float) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from p4vs._monitoring.screen import screen
    from p4vs._monitoring.snapshot import printable
    from p4vs._monitoring.window import Window, ask

    ask(path)  # a wrong path is an error, not something to wait for
    events, console = SimpleQueue[object](), Console()
    threading.Thread(target=_follow, args=(path, interval, events), daemon=True).start()
    shown: object = "measuring; q quits"
    with (
        suppress(KeyboardInterrupt),
        _watching_keys(events),
        Live(console=console, screen=True, auto_refresh=False) as live,
    ):
        while shown is not _QUIT:
            size, before = console.size, shown
            live.update(
                screen(shown, size.height) if isinstance(shown, Window) else Text(printable(str(shown))), refresh=True
            )
            while shown is before and size == console.size:
                with suppress(Empty):
                    shown = events.get(timeout=_REDRAW_SECONDS)


def _print(window: "Window") -> None:
    from rich.console import Console

    from p4vs._monitoring.screen import screen

    lines = Console(width=_PLAIN_WIDTH).render_lines(screen(window), pad=False)
    print(*("".join(piece.text for piece in line).rstrip() for line in lines), sep="\n", flush=True)


def top(
    unixctl: Annotated[Path, typer.Option(metavar="PATH", help="The control socket that `p4vs run` was given.")],
    interval: Annotated[float, typer.Option(metavar="SECONDS", help="Over which rates are taken.")] = 1,
    count: Annotated[
        int | None,
        typer.Option(
            min=1, max=10**9, metavar="N", help="Print N reports as plain text.  [default: 1, off a terminal]"
        ),
    ] = None,
) -> None:
    """Watch a running switch: rates, hit rates, masks, upcalls, the heaviest flows and drops."""
    from p4vs._monitoring.window import windows

    interval = checked_seconds("--interval", interval)
    if count is None and sys.stdout.isatty() and os.environ.get("TERM", "dumb") not in ("dumb", "unknown"):
        _show_live(unixctl, interval)
        return
    for number, window in enumerate(islice(windows(unixctl, interval, with_flows=True), count or 1)):
        if number:
            print()
        _print(window)

"""The `p4vs` command."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from p4vs._cli import doctor, export, offline, switching
from p4vs._errors import P4vsError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)  # `run` takes SIGHUP for itself

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS: tuple[Callable[..., None], ...] = (
    *(offline.rules, offline.trace, offline.translate),
    *(switching.replay, switching.run, switching.datapath),
    *(export.export, doctor.doctor),
)
for _command in _COMMANDS:
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"p4vs {version('p4vs')}")
        raise typer.Exit


@app.callback()
def _common(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """A virtual switch with a P4 fast path, driven by OpenFlow rules."""


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return f"p4vs: {level}{record.getMessage()}"


def _interrupt(*_: object) -> None:
    """Unwinds once, so that a second signal cannot cut the clean-up short."""
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log = logging.getLogger("p4vs")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    for each in _STOP_SIGNALS:
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, _interrupt)
    try:
        try:
            app(prog_name="p4vs")
        finally:
            sys.stdout.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            log.error("%s: %s", error.filename or "input or output", error.strerror)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try the flush again
        sys.exit(1)
    except P4vsError as error:
        log.error("%s", error)
        sys.exit(1)

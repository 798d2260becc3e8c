"""The `p4vs` command."""

import logging
import os
import signal
import sys

from p4vs._cli.app import build_app
from p4vs._errors import P4vsError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)  # `run` takes SIGHUP for itself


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
            build_app(next(iter(sys.argv[1:]), None))(prog_name="p4vs")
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

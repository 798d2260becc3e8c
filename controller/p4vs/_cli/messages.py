"""What p4vs says on standard error."""

import sys
from contextlib import suppress

from p4vs._flow.words import printable


def say(level: str | None, text: str) -> None:
    prefix = f"p4vs: {level}: " if level else "p4vs: "
    with suppress(OSError):  # a switch outlives its terminal
        sys.stderr.write("".join(f"{prefix}{printable(line.expandtabs())}\n" for line in text.split("\n")))


def show_log() -> None:
    """Has the log of the layers below said in the same way."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.levelname.lower() if record.levelno > logging.INFO else None, record.getMessage())

    log = logging.getLogger("p4vs")
    log.addHandler(Handler())
    log.setLevel(logging.INFO)

"""What p4vs says on standard error."""

import sys
from contextlib import suppress

from p4vs._flow.words import printable


def say(level: str | None, text: str) -> None:
    """Each line is a message, but for an indented one, which goes on with the last."""
    prefix = f"p4vs: {level}: " if level else "p4vs: "
    lines = (printable(line.expandtabs()) for line in text.split("\n"))
    with suppress(OSError):  # a switch outlives its terminal
        sys.stderr.write("".join(f"{line if line.startswith('  ') else prefix + line}\n" for line in lines))


def show_log() -> None:
    """Has the log of the layers below said in the same way."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.levelname.lower() if record.levelno > logging.INFO else None, record.getMessage())

    log = logging.getLogger("p4vs")
    log.addHandler(Handler())
    log.setLevel(logging.INFO)

"""The `p4vs` command."""

import gc
import io
import os
import sys
from pathlib import Path

from p4vs._cli.messages import say, show_log
from p4vs._cli.stopping import unwind_on_stop_signals
from p4vs._errors import P4vsError

_INTERRUPTED = 130


def _is_file(argument: str) -> bool:
    return argument == "-" or not argument.startswith("-")


def _print_rules(source: str, ports: Path | None) -> None:
    """The usual `p4vs rules` skips typer and the collector, which together take as long as 10,000 rules."""
    gc.disable()
    from p4vs._cli.loading import load, print_rules

    print_rules(load(source, ports))
    gc.freeze()  # or the exit would collect


def _run(arguments: list[str]) -> None:
    match arguments:
        case ["rules", source] if _is_file(source):
            _print_rules(source, None)
        case ["rules", source, "--ports", ports] if _is_file(source) and _is_file(ports):
            _print_rules(source, Path(ports))
        case _:
            from p4vs._cli.app import build_app

            show_log()
            build_app(next(iter(arguments), None))(prog_name="p4vs")


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be valid text
    unwind_on_stop_signals()
    try:
        try:
            _run(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            say("error", f"{error.filename or 'input or output'}: {error.strerror}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try the flush again
        sys.exit(1)
    except P4vsError as error:
        say("error", str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)

"""The commands, and the options of `p4vs` itself."""

from importlib import import_module
from typing import Annotated

import typer

# Each command is the function of its name in a module beside this one.
_MODULES = {
    "rules": "rules",
    "lint": "lint",
    "graph": "graph",
    "trace": "trace",
    "translate": "translate",
    "replay": "switching",
    "run": "switching",
    "datapath": "switching",
    "top": "top",
    "drops": "drops",
    "capture": "capture",
    "upgrade": "upgrade",
    "connections": "connections",
    "export-connections": "moving",
    "import-connections": "moving",
    "export": "export",
    "doctor": "doctor",
}


def build_app(first_argument: str | None) -> typer.Typer:
    """With only the command that is named, if one is, since importing them all slows the start."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_common)
    for name in [first_argument] if first_argument in _MODULES else _MODULES:
        app.command()(getattr(import_module(f"p4vs._cli.{_MODULES[name]}"), name.replace("-", "_")))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"p4vs {version('p4vs')}")
        raise typer.Exit


def _common(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """A virtual switch with a P4 fast path, driven by OpenFlow rules."""

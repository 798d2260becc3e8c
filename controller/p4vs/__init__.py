"""p4vs: a virtual switch with a P4 fast path.

The names in `__all__` are the public API, which docs/api.md describes. Every module is private.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from p4vs._answers.results import Megaflow, Pass, Problem, Reason, Rule, Trace
    from p4vs._api import Error, Frame, Pipeline, load, loads, read_capture

__all__ = [
    "Error",
    "Frame",
    "Megaflow",
    "Pass",
    "Pipeline",
    "Problem",
    "Reason",
    "Rule",
    "Trace",
    "load",
    "loads",
    "read_capture",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports the API on first use, since every command starts by importing this package."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from p4vs import _api
        from p4vs._answers import results

        return getattr(results, name, None) or getattr(_api, name)

    def __dir__() -> list[str]:
        return __all__

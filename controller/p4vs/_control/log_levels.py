"""`vlog/set` and `vlog/list`. A module is one of the controller's layers, and the log has one destination."""

import logging
import re
from collections.abc import Sequence

from p4vs._flow.words import unknown

_LEVELS = {
    "off": logging.CRITICAL + 1,
    "emer": logging.CRITICAL,
    "err": logging.ERROR,
    "warn": logging.WARNING,
    "info": logging.INFO,
    "dbg": logging.DEBUG,
}
_MODULES = ("cache", "openflow", "switch", "targets", "underlay")
_ANY = ("any", "console", "file", "syslog")


def _logger(module: str) -> logging.Logger:
    return logging.getLogger(f"p4vs._{module}")


def set_levels(specs: Sequence[str]) -> str:
    """Each is up to a module, a destination and a level, in any order. What is left out means all, and dbg."""
    levels: dict[str, int] = {}
    for spec in specs:
        words = set(filter(None, re.split(r"[\s,:]+", spec.lower())))
        for word in words.difference(_LEVELS, _MODULES, _ANY):
            raise unknown("module or level", word, (*_LEVELS, *_MODULES), "`vlog/list` names the modules")
        level = min((_LEVELS[word] for word in words & _LEVELS.keys()), default=logging.DEBUG)
        levels |= dict.fromkeys(words.intersection(_MODULES) or _MODULES, level)
    for module, level in levels.items():
        _logger(module).setLevel(level)
    return ""


def list_levels(_: Sequence[str]) -> str:
    names = {level: name.upper() for name, level in _LEVELS.items()}
    return "".join(f"{module:16}{names[_logger(module).getEffectiveLevel()]}\n" for module in _MODULES)

"""Pieces of the messages that name a word at fault."""

import difflib
from collections.abc import Iterable

from p4vs._errors import P4vsError

_LONGEST_SHOWN = 80


def quoted(word: str) -> str:
    """The word as a message shows it: short, and with nothing that a terminal would act on."""
    return repr(word if len(word) <= _LONGEST_SHOWN else word[:_LONGEST_SHOWN] + "...")


def unknown(what: str, word: str, choices: Iterable[str], otherwise: str) -> P4vsError:
    spellings = {choice.lower(): choice for choice in choices}
    typed = word[:_LONGEST_SHOWN].lower()
    nearest = difflib.get_close_matches(typed, spellings, n=8)
    nearest.sort(key=lambda choice: sorted(choice) != sorted(typed))  # swapped letters are the likeliest slip
    advice = f"did you mean {quoted(spellings[nearest[0]])}?" if nearest else otherwise
    return P4vsError(f"unknown {what} {quoted(word)}; {advice}")


def unsupported(what: str, word: str) -> P4vsError:
    return P4vsError(f"the {what} {quoted(word)} is not supported yet; docs/rules.md lists what is")

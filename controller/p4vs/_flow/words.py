"""Pieces of the messages that name a word at fault."""

from collections.abc import Collection, Iterable

from p4vs._errors import P4vsError

_LONGEST_SHOWN = 80


def quoted(word: str) -> str:
    """The word as a message shows it: short, and with nothing that a terminal would act on."""
    return repr(word if len(word) <= _LONGEST_SHOWN else word[:_LONGEST_SHOWN] + "...")


def printable(text: str) -> str:
    """Spells out what a terminal would act on, and what XML or UTF-8 cannot hold."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    import difflib  # only a misspelling needs it

    spellings = {choice.lower(): choice for choice in choices}
    typed = word[:_LONGEST_SHOWN].lower()
    close = difflib.get_close_matches(typed, spellings, n=8)
    close.sort(key=lambda choice: sorted(choice) != sorted(typed))  # swapped letters are the likeliest slip
    return spellings[close[0]] if close else None


def unknown(what: str, word: str, choices: Iterable[str], otherwise: str) -> P4vsError:
    suggestion = nearest(word, choices)
    advice = f"did you mean {quoted(suggestion)}?" if suggestion else otherwise
    error = P4vsError(f"unknown {what} {quoted(word)}; {advice}")
    error.suggestion, error.trail = suggestion, (word,)
    return error


def one_of(what: str, word: str, choices: Collection[str]) -> str:
    """The word in lower case, as the choices are."""
    if word.lower() not in choices:
        raise unknown(what, word, choices, f"write one of {', '.join(choices)}")
    return word.lower()


def unsupported(what: str, word: str) -> P4vsError:
    return P4vsError(f"the {what} {quoted(word)} is not supported; docs/support.md lists what is").within(word)

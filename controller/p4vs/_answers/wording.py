"""Small pieces of English."""

from collections.abc import Iterable
from itertools import islice

_MOST_LISTED = 6


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], last_word: str = "and") -> str:
    words = list(map(str, islice(items, _MOST_LISTED + 1)))
    if len(words) > _MOST_LISTED:
        words[-1] = "others"
    return f" {last_word} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."

"""The values in OVSDB's maps, which are all text, and the complaints about them."""

import logging
import re

from p4vs._flow.words import quoted
from p4vs._ovsdb.rows import Words

log = logging.getLogger(__name__)


class Complaints:
    """Each is logged once, and again only if it has gone in between."""

    def __init__(self) -> None:
        self._earlier: set[str] = set()
        self._present: set[str] = set()

    def start_over(self) -> None:
        self._earlier, self._present = self._present, set()

    def add(self, subject: str, complaint: object) -> None:
        text = f"{subject}: {complaint}"
        if text not in self._earlier and text not in self._present:
            log.warning("%s", text)
        self._present.add(text)

    def lack(self, subject: str, feature: str) -> None:
        self.add(subject, f"p4vs has no {feature}, so that is ignored")

    def number(self, subject: str, words: Words, key: str, most: int = (1 << 63) - 1) -> int | None:
        """None if it is absent or wrong."""
        if (text := words.get(key)) is None:
            return None
        if re.fullmatch("[0-9]{1,19}", text) and int(text) <= most:
            return int(text)
        self.add(subject, f"{key}={quoted(text)} is ignored; write a number from 0 to {most}")
        return None

    def mac(self, subject: str, key: str, text: str | None) -> bytes | None:
        if text is None:
            return None
        if re.fullmatch(r"[0-9a-fA-F]{1,2}(:[0-9a-fA-F]{1,2}){5}", text):
            mac = bytes(int(each, 16) for each in text.split(":"))
            if any(mac) and not mac[0] & 1:
                return mac
        self.add(subject, f"{key}={quoted(text)} is ignored; write the MAC address of one host, like 02:00:00:00:00:01")
        return None


def is_true(words: Words, key: str) -> bool:
    return words.get(key, "").lower() == "true"


def named(kind: str, name: str) -> str:
    return f"{kind} {quoted(name)}"

"""Reads and rewrites one direction of an FTP control connection."""

import re
from collections import deque
from collections.abc import Callable, Iterator

from p4vs_bmv2.conntrack.ftp_text import Announcement, MalformedError, read_line

_SEQUENCE_AT, _ACKNOWLEDGMENT_AT, _FLAGS_AT, _OPTIONS_AT, _ACK = 4, 8, 13, 20, 0x10
_OPTION_END, _OPTION_PADDING, _OPTION_SACK = 0, 1, 5
_MOST_STEPS = _MOST_IN_A_SEGMENT = 8
_WRAP = 1 << 32
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


def _not_before(a: int, b: int) -> bool:
    return (a - b) % _WRAP < _WRAP // 2


def _header_bytes(tcp: bytearray) -> int:
    return (tcp[12] >> 4) * 4


def _acknowledgments(tcp: bytearray) -> Iterator[int]:
    """Where they are, selective ones included."""
    yield _ACKNOWLEDGMENT_AT
    at, end = _OPTIONS_AT, _header_bytes(tcp)
    while at + 2 <= end and tcp[at] != _OPTION_END:
        length = 1 if tcp[at] == _OPTION_PADDING else tcp[at + 1]
        if not 0 < length <= end - at:
            return
        if tcp[at] == _OPTION_SACK:
            yield from range(at + 2, at + length - 3, 4)
        at += length


class Stream:
    """A rewrite changes the text's length, so its sender and its receiver count its bytes differently."""

    def __init__(self, from_server: bool, is_ipv6: bool, own_address: int, seen_address: int) -> None:
        self._from_server, self._is_ipv6 = from_server, is_ipv6
        self._own_address, self._seen_address = own_address, seen_address
        self._mid_line = deque[int](maxlen=2)  # where the latest segments that left a line unfinished ended
        # From each number on, as the sender counts, the receiver has got so much more. Old ones serve repeats.
        self._steps: list[tuple[int, int]] = []
        self._before_steps = 0

    def _note_growth(self, end: int, growth: int) -> None:
        since, total = self._steps[-1] if self._steps else (end - 1, 0)
        if growth and not _not_before(since, end):
            self._steps.append((end, total + growth))
            if len(self._steps) > _MOST_STEPS:
                self._before_steps = self._steps.pop(0)[1]

    def _convert(self, tcp: bytearray, at: int, as_received: bool) -> None:
        number = int.from_bytes(tcp[at : at + 4])
        passed = (total for since, total in reversed(self._steps) if _not_before(number, since + total * as_received))
        total = next(passed, self._before_steps)
        tcp[at : at + 4] = ((number - total if as_received else number + total) % _WRAP).to_bytes(4)

    def shift_sequence(self, tcp: bytearray) -> None:
        self._convert(tcp, _SEQUENCE_AT, as_received=False)

    def restore_acknowledgments(self, tcp: bytearray) -> None:
        """In a segment from the receiver."""
        for at in _acknowledgments(tcp) if tcp[_FLAGS_AT] & _ACK else ():
            self._convert(tcp, at, as_received=True)

    def _announcements(self, text: bytes, sequence: int) -> list[Announcement]:
        """A host may announce only itself, and the rest of a long line is never taken for a command."""
        found = []
        for line in _LINE.finditer(text):
            start, end = line.span()
            goes_on = (sequence + start) % _WRAP in self._mid_line
            if not line[0].endswith(b"\n") and (sequence + end) % _WRAP not in self._mid_line:
                self._mid_line.append((sequence + end) % _WRAP)
            if not goes_on and (said := read_line(text, start, end, self._from_server, self._is_ipv6)):
                found.append(said)
                if said.address not in (None, self._own_address, self._seen_address) or len(found) > _MOST_IN_A_SEGMENT:
                    raise MalformedError
        return found

    def read(self, tcp: bytearray, expect: Callable[[int], int], translating: bool) -> None:
        """`expect` takes an announced port, and returns the one that the other side must be told."""
        sequence, start = int.from_bytes(tcp[_SEQUENCE_AT:_ACKNOWLEDGMENT_AT]), _header_bytes(tcp)
        for said in self._announcements(bytes(tcp[start:]), sequence):
            port = expect(said.port)
            if translating and (port != said.port or said.address not in (None, self._seen_address)):
                first, end = said.found.span("said")
                told = said.text_for(self._seen_address, port, self._is_ipv6)
                tcp[start + first : start + end] = told
                start += len(told) - (end - first)
                self._note_growth(sequence + end, len(told) - (end - first))

"""The lines of FTP that announce where a host waits for a data connection (RFC 959 and RFC 2428)."""

import re
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from typing import NamedTuple

# Something must follow a number, or the next segment could hold more digits.
_NUMBER, _DELIMITER = rb"0*(?:\d{1,5})(?=\D)", rb"(?P<delimiter>[!-/:-~])"
_SIX_NUMBERS = re.compile(rb"\D*(?P<said>(?:%b,){5}%b)" % (_NUMBER, _NUMBER))
_ADDRESS_AND_PORT = re.compile(
    rb"%b(?P<family>[12])\1(?P<said>(?P<address>(?:(?!\1).){1,45})\1(?P<port>%b))\1" % (_DELIMITER, _NUMBER)
)
_PORT_ALONE = re.compile(rb"[^(]*\(%b\1\1(?P<said>(?P<port>%b))\1" % (_DELIMITER, _NUMBER))
_CLIENT_FORMS = {b"PORT ": _SIX_NUMBERS, b"EPRT ": _ADDRESS_AND_PORT}
_SERVER_FORMS = {b"227 ": _SIX_NUMBERS, b"229 ": _PORT_ALONE}


class MalformedError(Exception):
    pass


class Announcement(NamedTuple):
    found: re.Match[bytes]
    address: int | None  # None: the sender's own
    port: int

    def text_for(self, address: int, port: int, is_ipv6: bool) -> bytes:
        """What takes the place of the group `said`."""
        if self.found.re is _SIX_NUMBERS:
            return b",".join(b"%d" % byte for byte in address.to_bytes(4) + port.to_bytes(2))
        if self.found.re is _PORT_ALONE:
            return b"%d" % port
        host = inet_ntop(AF_INET6, address.to_bytes(16)) if is_ipv6 else inet_ntop(AF_INET, address.to_bytes(4))
        return b"%b%b%d" % (host.encode(), self.found["delimiter"], port)


def _number(digits: bytes) -> int:
    return int(digits.lstrip(b"0") or b"0")


def _announcement(found: re.Match[bytes], is_ipv6: bool) -> Announcement:
    if found.re is _SIX_NUMBERS:
        six = bytes(map(_number, found["said"].split(b",")))
        return Announcement(found, int.from_bytes(six[:4]), int.from_bytes(six[4:]))
    if found.re is _PORT_ALONE:
        return Announcement(found, None, _number(found["port"]))
    if (found["family"] == b"2") != is_ipv6:
        raise MalformedError
    address = inet_pton(AF_INET6 if is_ipv6 else AF_INET, found["address"].decode())
    return Announcement(found, int.from_bytes(address), _number(found["port"]))


def read_line(text: bytes, start: int, end: int, from_server: bool, is_ipv6: bool) -> Announcement | None:
    for word, form in (_SERVER_FORMS if from_server else _CLIENT_FORMS).items():
        if text[start:end][: len(word)].upper() != word or (is_ipv6 and form is _SIX_NUMBERS):
            continue
        try:
            said = _announcement(found, is_ipv6) if (found := form.match(text, start + len(word), end)) else None
        except (OSError, ValueError):
            raise MalformedError from None
        if said is None or not 0 < said.port <= 0xFFFF:
            raise MalformedError
        return said
    return None

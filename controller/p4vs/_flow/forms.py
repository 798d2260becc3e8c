"""The text forms of field values: numbers, addresses, ports and flags."""

import re
from ipaddress import IPv6Address

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import PortNames, format_port, parse_port
from p4vs._flow.words import quoted, unknown

_NUMBER = re.compile(r"\+?(?:0[xX]([0-9a-fA-F]{1,256})|(0[0-7]{0,64})|([1-9][0-9]{0,64}))")
_MAC = re.compile(r"[0-9a-fA-F]{1,2}(?::[0-9a-fA-F]{1,2}){5}")
_IPV4 = re.compile(r"([0-9]{1,3})\.([0-9]{1,3})\.([0-9]{1,3})\.([0-9]{1,3})")
_PREFIX_LENGTH = re.compile(r"[0-9]{1,3}")


def ones(width: int) -> int:
    return (1 << width) - 1


def parse_number(text: str, width: int) -> int:
    """A number as C reads it, so a leading zero means octal."""
    if text == "-1" and width == 64:
        return ones(width)
    found = _NUMBER.fullmatch(text)
    if not found:
        raise P4vsError(f"{quoted(text)} is not a number; write one from 0 to {_most(width)}, in decimal or 0x hex")
    number = int(found[1], 16) if found[1] else int(found[2], 8) if found[2] else int(found[3])
    if number >> width:
        raise P4vsError(f"{quoted(text)} does not fit in {width} bits; the most is {_most(width)}")
    return number


def _most(width: int) -> str:
    return str(ones(width)) if width <= 32 else f"2^{width}-1"


class Form:
    """A decimal number. Each subclass is another way to write a value of `width` bits and its mask."""

    def parse(self, text: str, width: int, names: PortNames) -> tuple[int, int]:
        value, slash, mask = text.partition("/")
        return self.parse_value(value, width), self.parse_mask(mask, width) if slash else ones(width)

    def parse_value(self, text: str, width: int) -> int:
        return parse_number(text, width)

    def parse_mask(self, text: str, width: int) -> int:
        return self.parse_value(text, width)

    def format(self, value: int, mask: int, width: int) -> str:
        return self.format_value(value) if mask == ones(width) else self.format_masked(value, mask, width)

    def format_value(self, value: int) -> str:
        return str(value)

    def format_masked(self, value: int, mask: int, width: int) -> str:
        return f"{HEX.format_value(value)}/{mask:#x}"


class _Hex(Form):
    def format_value(self, value: int) -> str:
        return f"{value:#x}" if value else "0"


class _PaddedHex(Form):
    def __init__(self, digits: int) -> None:
        self._digits = digits

    def format_value(self, value: int) -> str:
        return f"0x{value:0{self._digits}x}"

    def format_masked(self, value: int, mask: int, width: int) -> str:
        return f"{self.format_value(value)}/{self.format_value(mask)}"


class _Mac(Form):
    def parse_value(self, text: str, width: int) -> int:
        if not _MAC.fullmatch(text):
            raise P4vsError(f"{quoted(text)} is not an Ethernet address; write one like 02:00:00:00:00:01")
        if len(text) == len("00:00:00:00:00:00"):
            return int(text.replace(":", ""), 16)
        return int.from_bytes(bytes(int(part, 16) for part in text.split(":")))

    def format_value(self, value: int) -> str:
        return value.to_bytes(6).hex(":")

    def format_masked(self, value: int, mask: int, width: int) -> str:
        return f"{self.format_value(value)}/{self.format_value(mask)}"


class _IpAddress(Form):
    def parse_mask(self, text: str, width: int) -> int:
        if "." in text or ":" in text:
            return self.parse_value(text, width)
        if not _PREFIX_LENGTH.fullmatch(text) or int(text) > width:
            raise P4vsError(f"{quoted(text)} is not a prefix length; write 0 to {width}, or a mask")
        return ones(width) ^ ones(width - int(text))

    def format_masked(self, value: int, mask: int, width: int) -> str:
        length = mask.bit_count()
        is_prefix = mask == ones(width) ^ ones(width - length)
        return f"{self.format_value(value)}/{length if is_prefix else self.format_value(mask)}"


class _Ipv4(_IpAddress):
    def parse_value(self, text: str, width: int) -> int:
        if found := _IPV4.fullmatch(text):
            a, b, c, d = map(int, found.groups())
            if a | b | c | d < 256:
                return a << 24 | b << 16 | c << 8 | d
        raise P4vsError(f"{quoted(text)} is not an IPv4 address; write one like 10.0.0.1")

    def format_value(self, value: int) -> str:
        return f"{value >> 24}.{value >> 16 & 255}.{value >> 8 & 255}.{value & 255}"


class _Ipv6(_IpAddress):
    def parse_value(self, text: str, width: int) -> int:
        try:
            if "%" not in text:
                return int(IPv6Address(text))
        except ValueError:
            pass
        raise P4vsError(f"{quoted(text)} is not an IPv6 address; write one like 2001:db8::1")

    def format_value(self, value: int) -> str:
        return str(IPv6Address(value))

    def parse_mask(self, text: str, width: int) -> int:
        if ":" in text and text[0].isdigit():
            raise P4vsError(
                f"Open vSwitch takes the mask {quoted(text)} for a prefix length, as it starts with a digit;"
                " start it with '::' or a letter, or name the bits, like ipv6_dst[0..15]"
            )
        return super().parse_mask(text, width)

    def format_masked(self, value: int, mask: int, width: int) -> str:
        text = super().format_masked(value, mask, width)
        if "/0:" not in text:
            return text
        return f"{self.format_value(value)}/::{mask.to_bytes(16)[2:].hex(':', 2)}"  # see parse_mask


class _Port(Form):
    def parse(self, text: str, width: int, names: PortNames) -> tuple[int, int]:
        return parse_port(text, names), ones(width)

    def format_value(self, value: int) -> str:
        return format_port(value)


_FRAGMENT_KINDS = {"no": (0, 3), "first": (1, 3), "later": (3, 3), "yes": (1, 1), "not_later": (0, 2)}
_FRAGMENT_NAMES = {bits: name for name, bits in _FRAGMENT_KINDS.items()} | {(0, 1): "no", (2, 2): "later"}


class _Fragment(Form):
    def parse(self, text: str, width: int, names: PortNames) -> tuple[int, int]:
        if text.lower() not in _FRAGMENT_KINDS:
            raise P4vsError(f"{quoted(text)} is not a kind of fragment; write one of {', '.join(_FRAGMENT_KINDS)}")
        return _FRAGMENT_KINDS[text.lower()]

    def format(self, value: int, mask: int, width: int) -> str:
        return _FRAGMENT_NAMES.get((value & 3, mask & 3), "later")


class _Flags(Form):
    def __init__(self, what: str, example: str, names: str) -> None:
        self._what, self._example = what, example
        self._bits = {name: 1 << at for at, name in enumerate(names.split())}
        self._all = ones(len(self._bits))

    def parse(self, text: str, width: int, names: PortNames) -> tuple[int, int]:
        if not text.startswith(("+", "-")):
            return super().parse(text, width, names)
        value = mask = 0
        for sign, name in re.findall(r"([+-])([^+-]*)", text):
            bit = self._bit(name)
            if mask & bit:
                raise P4vsError(f"the {self._what} {quoted(name)} is given twice; give it once")
            mask |= bit
            value |= bit if sign == "+" else 0
        return value, mask

    def parse_value(self, text: str, width: int) -> int:
        value = 0
        for name in text.split("|"):
            value |= parse_number(name, width) if name[:1].isdigit() else self._bit(name)
        return value

    def format(self, value: int, mask: int, width: int) -> str:
        if mask & self._all == self._all:
            return "|".join(name for name, bit in self._bits.items() if value & bit) or "0"
        return "".join(("+" if value & bit else "-") + name for name, bit in self._bits.items() if mask & bit)

    def _bit(self, name: str) -> int:
        if name.lower() not in self._bits:
            raise unknown(self._what, name, self._bits, f"write flags like {self._example}")
        return self._bits[name.lower()]


class _PacketType(Form):
    def parse(self, text: str, width: int, names: PortNames) -> tuple[int, int]:
        namespace, comma, kind = text.removeprefix("(").removesuffix(")").partition(",")
        if not comma:
            raise P4vsError(f"{quoted(text)} is not a packet type; write one like (0,0) or (1,0x800)")
        return parse_number(namespace.strip(), 16) << 16 | parse_number(kind.strip(), 16), ones(width)

    def format_value(self, value: int) -> str:
        return f"({value >> 16},{HEX.format_value(value & 0xFFFF)})"


DECIMAL = Form()
HEX = _Hex()
HEX4 = _PaddedHex(4)
HEX5 = _PaddedHex(5)
MAC = _Mac()
IPV4 = _Ipv4()
IPV6 = _Ipv6()
PORT = _Port()
FRAGMENT = _Fragment()
TCP_FLAGS = _Flags("TCP flag", "+syn-ack or syn|ack", "fin syn rst psh ack urg ece cwr ns [200] [400] [800]")
CT_STATE = _Flags("connection state", "+trk-new or trk|est", "new est rel rpl inv trk snat dnat")
TUNNEL_FLAGS = _Flags("tunnel flag", "+oam or -oam", "oam")
PACKET_TYPE = _PacketType()

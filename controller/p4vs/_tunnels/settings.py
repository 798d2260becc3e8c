"""The options of a tunnel port, with Open vSwitch's names and defaults."""

from collections.abc import Callable, Mapping
from ipaddress import ip_address
from typing import Any, Final, Literal

from p4vs._errors import P4vsError
from p4vs._flow.forms import parse_number
from p4vs._flow.words import quoted, unknown
from p4vs._tunnels.slots import Address

Flow = Literal["flow"]  # the rules set it, and any value is received
Inherit = Literal["inherit"]  # it is the inner packet's
FLOW: Final = "flow"
INHERIT: Final = "inherit"

UDP_PORTS = {"vxlan": 4789, "geneve": 6081, "gre": 0}
DEFAULT_TTL = 64
ECN_BITS = 0x03


def parse_address(text: str) -> Address:
    try:
        return ip_address(ip_address(text).packed)  # without a scope
    except ValueError:
        raise P4vsError(f"{quoted(text)} is not an IP address; write it like 192.0.2.1 or 2001:db8::1") from None


def _remote(text: str) -> Address:
    address = parse_address(text)
    if address.is_multicast or address.is_unspecified:
        raise P4vsError(f"{address} is not the address of one host; write such an address, or {FLOW}")
    return address


def _local(text: str) -> Address | None:
    address = parse_address(text)
    return None if address.is_unspecified else address


def _tos(text: str) -> int:
    tos = parse_number(text, 8)
    if tos & ECN_BITS:
        raise P4vsError(f"{quoted(text)} has ECN bits; write a multiple of 4, or {INHERIT}")
    return tos


def _udp_port(text: str) -> int:
    if not (port := parse_number(text, 16)):
        raise P4vsError("0 is not a UDP port; write 1 to 65535")
    return port


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise unknown("value", text, ("true", "false"), "write true or false")
    return text.lower() == "true"


def _has_gbp(text: str) -> bool:
    for extension in (extensions := text.split(",")):
        if extension not in ("gbp", "gpe"):
            raise unknown("extension", extension, ("gbp", "gpe"), "write gbp")
    return "gbp" in extensions


def _word_or(word: str, read: Callable[[str], object]) -> Callable[[str], object]:
    return lambda text: word if text.lower() == word else read(text)


_key = _word_or(FLOW, lambda text: parse_number(text, 64))
# Each option's attributes of a TunnelPort, and its reader. A later row wins over an earlier one.
_SETTINGS: dict[str, tuple[tuple[str, ...], Callable[[str], object]]] = {
    "remote_ip": (("remote",), _word_or(FLOW, _remote)),
    "local_ip": (("local",), _word_or(FLOW, _local)),
    "key": (("in_key", "out_key"), _key),
    "in_key": (("in_key",), _key),
    "out_key": (("out_key",), _key),
    "tos": (("tos",), _word_or(INHERIT, _tos)),
    "ttl": (("ttl",), _word_or(INHERIT, lambda text: parse_number(text, 8) or DEFAULT_TTL)),
    "dst_port": (("udp_port",), _udp_port),
    "csum": (("checksum",), _truth),
    "df_default": (("dont_fragment",), _truth),
    "exts": (("gbp",), _has_gbp),
}
# Rules translate with these, but an underlay would not send what they ask for.
_NOT_CARRIED: dict[str, Callable[[str], bool]] = {
    "exts": lambda text: "gpe" in text,
    "seq": lambda text: text.lower() == "true",
    "packet_type": lambda text: text != "legacy_l2",
    **dict.fromkeys(("psk", "remote_cert", "remote_name"), bool),
}
OPTION_NAMES = (*_SETTINGS | _NOT_CARRIED, "egress_pkt_mark")


def read_settings(kind: str, options: Mapping[str, str]) -> dict[str, Any]:
    """The attributes of a TunnelPort that these options give."""
    settings: dict[str, Any] = {"udp_port": UDP_PORTS[kind]}
    for name, (attributes, read) in _SETTINGS.items():
        if name in options:
            try:
                settings |= dict.fromkeys(attributes, read(options[name].strip('"')))
            except P4vsError as error:
                raise P4vsError(f"{name}: {error}") from None
    for name, kinds in (("dst_port", ("vxlan", "geneve")), ("exts", ("vxlan",))):
        if name in options and kind not in kinds:
            raise P4vsError(f"a {kind} port has no {name}; leave it out")
    remote, local = settings.get("remote"), settings.get("local")
    if remote is None:
        raise P4vsError(f"a {kind} port needs its far end; add remote_ip=ADDRESS or remote_ip={FLOW}")
    if local == FLOW and remote != FLOW:
        raise P4vsError(f"local_ip={FLOW} needs remote_ip={FLOW}")
    if isinstance(remote, Address) and isinstance(local, Address) and remote.version != local.version:
        raise P4vsError(f"remote_ip={remote} and local_ip={local} differ in IP version; give both the same")
    asked = (name for name, asks in _NOT_CARRIED.items() if name in options and asks(options[name].strip('"')))
    return settings | {"not_carried": tuple(asked)}

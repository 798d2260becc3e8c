"""BFD's control packets (RFC 5880, section 4.1), in UDP over IPv4 for a single hop (RFC 5881)."""

import struct
from enum import IntEnum, IntFlag
from ipaddress import IPv4Address
from typing import NamedTuple

from p4vs._flow import protocols as p
from p4vs._flow.frame import dissect
from p4vs._flow.slots import NW_PROTO, NW_TTL
from p4vs._links.settings import BfdSettings
from p4vs._underlay.frames import Datagram, datagram_frame

_VERSION = 1
_ONE_HOP_TTL = 255
_NETWORK_CONTROL = 0xC0
_UDP = struct.Struct("!HHH2x")
_CONTROL = struct.Struct("!BBBBIIII4x")  # we take no echo packets


class State(IntEnum):
    ADMIN_DOWN = 0
    DOWN = 1
    INIT = 2
    UP = 3


class Flags(IntFlag):
    """Under the names that `bfd/show` prints."""

    MULTIPOINT = 1
    DEMAND = 2
    AUTH = 4
    CTL = 8
    FINAL = 16
    POLL = 32


NO_FLAGS = Flags(0)

NO_DIAGNOSTIC, DETECTION_EXPIRED, NEIGHBOUR_DOWN = 0, 1, 3
PATH_DOWN, CONCATENATED_PATH_DOWN, REVERSE_PATH_DOWN = 5, 6, 8
_DIAGNOSTICS = (
    "No Diagnostic",
    "Control Detection Time Expired",
    "Echo Function Failed",
    "Neighbor Signaled Session Down",
    "Forwarding Plane Reset",
    "Path Down",
    "Concatenated Path Down",
    "Administratively Down",
    "Reverse Concatenated Path Down",
)


class Control(NamedTuple):
    """The defaults are what is assumed of a peer that has not been heard."""

    state: State = State.DOWN
    diagnostic: int = NO_DIAGNOSTIC
    flags: Flags = NO_FLAGS
    multiplier: int = 0
    sender: int = 0  # the two discriminators
    receiver: int = 0
    min_tx: int = 0  # microseconds
    min_rx: int = 1


def diagnostic_name(code: int) -> str:
    return _DIAGNOSTICS[code] if code < len(_DIAGNOSTICS) else "Invalid Diagnostic"


def encode(control: Control, settings: BfdSettings, interface_mac: int, source_port: int) -> bytes:
    first = _VERSION << 5 | control.diagnostic, control.state << 6 | control.flags, control.multiplier, _CONTROL.size
    payload = _UDP.pack(source_port, p.BFD_PORT, _UDP.size + _CONTROL.size) + _CONTROL.pack(*first, *control[4:])
    addresses = IPv4Address(settings.source), IPv4Address(settings.destination)
    macs = settings.destination_mac.to_bytes(6), (settings.source_mac or interface_mac).to_bytes(6)
    return datagram_frame(*macs, Datagram(*addresses, p.UDP, _ONE_HOP_TTL, payload, _NETWORK_CONTROL))


def decode(frame: bytes) -> Control | None:
    """None for one that the RFCs say to discard, whatever the session's state."""
    found = dissect(frame)
    if not found.transport_is_whole or (NW_PROTO.get(found.flow), NW_TTL.get(found.flow)) != (p.UDP, _ONE_HOP_TTL):
        return None
    payload = frame[found.transport + _UDP.size : found.end]
    if len(payload) < _CONTROL.size:
        return None
    first, second, multiplier, length, sender, receiver, min_tx, min_rx = _CONTROL.unpack_from(payload)
    state, flags = State(second >> 6), Flags(second & 0x3F)
    if first >> 5 != _VERSION or not _CONTROL.size <= length <= len(payload) or flags & (Flags.MULTIPOINT | Flags.AUTH):
        return None
    if not (multiplier and sender) or (state > State.DOWN and not receiver):
        return None
    return Control(state, first & 0x1F, flags, multiplier, sender, receiver, min_tx, min_rx)

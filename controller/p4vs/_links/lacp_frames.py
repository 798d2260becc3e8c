"""The frames of IEEE 802.1AX: LACP's, and the Marker protocol's."""

import struct
from enum import IntFlag
from typing import NamedTuple

from p4vs._flow.frame import dissect
from p4vs._flow.protocols import ETH_SLOW
from p4vs._underlay.frames import ethernet

_SLOW_PROTOCOLS = bytes.fromhex("0180c2000002")
_PDU_BYTES = 110
_LACP, _MARKER, _VERSION = 1, 2, 1
_ACTOR, _PARTNER, _COLLECTOR = b"\x01\x14", b"\x02\x14", b"\x03\x10"  # each a type and a length
_MARKER_REQUEST, _MARKER_RESPONSE = b"\x01\x10", b"\x02\x10"
_PARTY = struct.Struct("!H6sHHHB3x")


class State(IntFlag):
    """Under the names that `lacp/show` prints."""

    ACTIVITY = 1
    TIMEOUT = 2  # the short one
    AGGREGATION = 4
    SYNCHRONIZED = 8
    COLLECTING = 16
    DISTRIBUTING = 32
    DEFAULTED = 64
    EXPIRED = 128


NO_STATE = State(0)


class Party(NamedTuple):
    """One end of a link."""

    system_priority: int = 0
    system: int = 0
    key: int = 0
    port_priority: int = 0
    port: int = 0
    state: State = NO_STATE

    @property
    def identity(self) -> tuple[int, ...]:
        return (*self[:-1], self.state & State.AGGREGATION)


class Pdu(NamedTuple):
    actor: Party
    partner: Party


class Marker(NamedTuple):
    requester: bytes  # its port, system and transaction


def _pack(party: Party) -> bytes:
    return _PARTY.pack(party.system_priority, party.system.to_bytes(6), *party[2:])


def _unpack(pdu: bytes, at: int) -> Party:
    priority, system, key, port_priority, port, state = _PARTY.unpack_from(pdu, at)
    return Party(priority, int.from_bytes(system), key, port_priority, port, State(state))


def encode(message: Pdu | Marker, source_mac: int) -> bytes:
    """A marker becomes the response to it."""
    if isinstance(message, Marker):
        body = bytes((_MARKER, _VERSION)) + _MARKER_RESPONSE + message.requester
    else:
        parties = _ACTOR + _pack(message.actor) + _PARTNER + _pack(message.partner)
        body = bytes((_LACP, _VERSION)) + parties + _COLLECTOR
    return ethernet(_SLOW_PROTOCOLS, source_mac.to_bytes(6), ETH_SLOW) + body.ljust(_PDU_BYTES, b"\0")


def decode(frame: bytes) -> Pdu | Marker | None:
    """None for anything else. Later versions only add to what is read here."""
    found = dissect(frame)
    pdu = frame[found.link_end :]
    if found.eth_type != ETH_SLOW or len(pdu) < _PDU_BYTES:
        return None
    if (pdu[0], pdu[2:4], pdu[22:24]) == (_LACP, _ACTOR, _PARTNER):
        return Pdu(_unpack(pdu, 4), _unpack(pdu, 24))
    return Marker(pdu[4:16]) if (pdu[0], pdu[2:4]) == (_MARKER, _MARKER_REQUEST) else None

"""Any bytes, as a frame for LACP or for BFD, are refused or read, and what is read upsets no state machine."""

from random import Random

from p4vs._links import bfd_frames, lacp_frames, text
from p4vs._links.ports import InterfaceSettings, LinkedPort, PortSettings
from p4vs._links.settings import BfdSettings, BondMode, BondSettings, LacpLinkSettings, LacpSettings

_NO_LINKS_DOWN = frozenset[int]()


def _port(system: int) -> LinkedPort:
    port = LinkedPort(Random(system))
    interfaces = (InterfaceSettings(n, f"eth{n}", n, LacpLinkSettings(n), BfdSettings()) for n in (1, 2))
    settings = PortSettings("bond", tuple(interfaces), BondSettings(BondMode.BALANCE_TCP), LacpSettings(system))
    port.configure(settings, _NO_LINKS_DOWN, 0)
    return port


def _conversation() -> list[bytes]:
    """What a partner says until all is up."""
    ours, theirs, frames = _port(1), _port(2), []
    for now in range(3):
        for speaker, listener in ((ours, theirs), (theirs, ours)):
            for number, frame, _ in speaker.advance(_NO_LINKS_DOWN, now):
                listener.hear_lacp(number, frame, now)
                listener.hear_bfd(number, frame, now)
                frames += [frame] * (speaker is theirs)
    return frames


SEEDS = (*_conversation(), bytes(12) + b"\x88\x09\x02\x01\x01\x10" + bytes(106))
WORDS = ("\x88\x09", "\x81\x00", "\x0e\xc8", "\x86\xdd", "\xff\xff\xff\xff")


def check(data: bytes) -> None:
    if isinstance(pdu := lacp_frames.decode(data), lacp_frames.Pdu):
        assert lacp_frames.decode(lacp_frames.encode(pdu, 1)) == pdu
    if control := bfd_frames.decode(data):
        assert bfd_frames.decode(bfd_frames.encode(control, BfdSettings(), 1, 49152)) == control
    port = _port(1)
    for now in (0.0, 0.5, 2.0, 1000.0):
        port.hear_lacp(1, data, now)
        port.hear_bfd(1, data, now)
        port.advance(_NO_LINKS_DOWN, now)
        assert port.next_due() > now and port.lacp
        assert all(text.lacp_lines(port, port.lacp)) and all(text.bfd_lines(port.sessions[1], now))

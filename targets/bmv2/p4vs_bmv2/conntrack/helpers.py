"""The FTP and TFTP helpers, which get each packet of a control connection (p4src/conntrack/helpers_bmv2.p4)."""

from p4vs._flow import protocols as p
from p4vs_bmv2.conntrack.ends import Reservation
from p4vs_bmv2.conntrack.expectations import Expectations
from p4vs_bmv2.conntrack.ftp import Stream
from p4vs_bmv2.conntrack.ftp_text import MalformedError
from p4vs_bmv2.conntrack.packets import Packet

PROTOCOLS = {"ftp": p.TCP, "tftp": p.UDP}
_TFTP_OPERATION, _TFTP_REQUESTS = slice(8, 10), (b"\0\1", b"\0\2")
_TCP_CHECKSUM = slice(16, 18)


class Helpers:
    """For one packet of `control`, which travels in `direction`."""

    def __init__(self, expectations: Expectations, control: Reservation, direction: int, now: int) -> None:
        self._expectations, self._control, self._direction, self._now = expectations, control, direction, now
        self._own, self._opposite = control.way(direction), control.way(1 - direction)

    def _expect(self, own_port: int, port: int, may_move: bool) -> int:
        return self._expectations.expect(self._control, self._direction, own_port, port, may_move, self._now)

    def tftp(self, packet: Packet) -> None:
        """The server answers a request from a port of its own choice (RFC 1350)."""
        if self._direction == 0 and packet.segment[_TFTP_OPERATION] in _TFTP_REQUESTS:
            self._expect(self._own.src_port, self._opposite.dst_port, may_move=False)

    def ftp(self, packet: Packet, is_valid: bool, translating: bool) -> tuple[bytes, bool]:
        """The frame to send on, and whether it is still valid."""
        control, tcp = self._control, bytearray(packet.segment)
        control.streams = control.streams or [
            Stream(bool(each), packet.is_ipv6, control.way(each).src, control.way(1 - each).dst) for each in (0, 1)
        ]
        stream, is_hidden = control.streams[self._direction], self._own.src != self._opposite.dst
        try:
            if is_valid:
                stream.read(tcp, lambda port: self._expect(port, port, may_move=is_hidden), translating)
        except MalformedError:
            is_valid = False
        if translating:
            stream.shift_sequence(tcp)
            control.streams[1 - self._direction].restore_acknowledgments(tcp)
        if tcp == packet.segment:
            return packet.frame, is_valid
        tcp[_TCP_CHECKSUM] = bytes(2)
        tcp[_TCP_CHECKSUM] = packet.checksum_of(bytes(tcp)).to_bytes(2)
        padding = packet.padding if tcp[(tcp[12] >> 4) * 4 :] == packet.segment[(tcp[12] >> 4) * 4 :] else b""
        return packet.replaced_by(packet.frame[packet.start : packet.transport] + tcp) + padding, is_valid

"""An IP packet inside a frame, for what the controller does to payloads."""

from p4vs._flow import protocols as p
from p4vs._flow.frame import dissect
from p4vs._flow.slots import NW_PROTO
from p4vs._underlay.frames import checksum

IPV6_BYTES = 40


class Packet:
    def __init__(self, frame: bytes) -> None:
        found = dissect(frame)
        self.frame, self.is_ipv6, self.protocol = frame, found.eth_type == p.ETH_IPV6, NW_PROTO.get(found.flow)
        self.start, self.transport, self.end = found.network, found.transport, found.end
        self.link, self.ip, self.padding = frame[: self.start], frame[self.start : self.end], frame[self.end :]
        self.addresses_at = slice(8, IPV6_BYTES) if self.is_ipv6 else slice(12, 20)  # in `ip`

    @property
    def segment(self) -> bytes:
        return self.frame[self.transport : self.end]

    def checksum_of(self, segment: bytes) -> int:
        pseudo_header = self.ip[self.addresses_at] + (self.protocol + len(segment)).to_bytes(4)
        return checksum(segment if self.protocol == p.ICMP else pseudo_header + segment)

    def replaced_by(self, ip: bytes | bytearray) -> bytes:
        """The frame with another IP packet, whose length and header checksum are made right. It has no padding."""
        out = bytearray(ip)
        if self.is_ipv6:
            out[4:6] = (len(out) - IPV6_BYTES).to_bytes(2)
        else:
            out[2:4], out[10:12] = len(out).to_bytes(2), bytes(2)
            out[10:12] = checksum(bytes(out[: ipv4_header_bytes(out)])).to_bytes(2)
        return self.link + out


def ipv4_header_bytes(ip: bytes | bytearray) -> int:
    return (ip[0] & 0xF) * 4

"""A packet as the values of its fields, and the sound frame that has them."""

import struct
from dataclasses import dataclass

from tests.oracle.generator.fields import ADVERT, KINDS, SOLICIT, is_ip, is_ipv6

FIRST_FRAGMENT, LATER_FRAGMENT = "first", "later"
_NO_NEXT_HEADER = 59


@dataclass(frozen=True)
class Packet:
    port: int
    kind: str  # of what lies under the labels
    values: dict[str, int]  # of every header field; the frame holds those of its kind
    tags: tuple[tuple[int, int], ...] = ()  # TPID and vlan_tci, outermost first
    labels: int = 0
    label_kind: str = "mpls"
    fragment: str = ""
    size: int = 0  # of the payload
    echo_id: int = 1

    @property
    def outer_kind(self) -> str:
        return self.label_kind if self.labels else self.kind

    def frame(self) -> bytes:
        values = self.values
        frame = self._fields(eth_dst=6, eth_src=6)
        frame += b"".join(struct.pack("!HH", tpid, tci & ~0x1000) for tpid, tci in self.tags)
        frame += KINDS[self.outer_kind].eth_type.to_bytes(2)
        for depth in range(self.labels):
            label = (values["mpls_label"] + depth) & 0xFFFFF
            bottom = depth == self.labels - 1
            frame += (label << 12 | values["mpls_tc"] << 9 | bottom << 8 | values["mpls_ttl"]).to_bytes(4)
        if is_ip(self.kind):
            return frame + (self._ipv6() if is_ipv6(self.kind) else self._ipv4())
        return frame + (self._arp() if self.kind else bytes(28)) + self._payload()

    def _payload(self) -> bytes:
        return bytes(range(self.size))

    def _fields(self, **sizes: int) -> bytes:
        return b"".join(self.values[name].to_bytes(size) for name, size in sizes.items())

    def _arp(self) -> bytes:
        header = struct.pack("!HHBBH", 1, 0x0800, 6, 4, self.values["arp_op"] or 3)
        return header + self._fields(arp_sha=6, arp_spa=4, arp_tha=6, arp_tpa=4)

    def _tos(self) -> int:
        return self.values["ip_dscp"] << 2 | self.values["nw_ecn"]

    def _ipv4(self) -> bytes:
        protocol, addresses = KINDS[self.kind].protocol or 47, self._fields(ip_src=4, ip_dst=4)
        # Open vSwitch mends a checksum even in a later fragment, if there is room for one.
        segment = b"abc" if self.fragment == LATER_FRAGMENT else self._segment(addresses)
        offset, ttl = {"": 0, FIRST_FRAGMENT: 0x2000, LATER_FRAGMENT: 3}[self.fragment], self.values["nw_ttl"]
        header = struct.pack("!BBHHHBB", 0x45, self._tos(), 20 + len(segment), 1, offset, ttl, protocol)
        return header + _checksum(header + addresses) + addresses + segment

    def _ipv6(self) -> bytes:
        protocol, addresses = KINDS[self.kind].protocol or _NO_NEXT_HEADER, self._fields(ipv6_src=16, ipv6_dst=16)
        segment = self._segment(addresses)
        if self.fragment:
            offset = 1 if self.fragment == FIRST_FRAGMENT else 24
            protocol, segment = 44, struct.pack("!BxHI", protocol, offset, 7) + segment
        first_word = 6 << 28 | self._tos() << 20 | self.values["ipv6_label"]
        return struct.pack("!IHBB", first_word, len(segment), protocol, self.values["nw_ttl"]) + addresses + segment

    def _segment(self, addresses: bytes) -> bytes:
        protocol, payload = KINDS[self.kind].protocol, self._payload()
        if protocol is None:
            return payload
        if protocol == 132:
            before = self._fields(sctp_src=2, sctp_dst=2) + bytes(4)
            return before + _crc32c(before + bytes(4) + payload) + payload
        before, after = self._around_checksum(payload)
        pseudo_header = b"" if protocol == 1 else addresses + struct.pack("!HH", protocol, len(before + after) + 2)
        return before + _checksum(pseudo_header + before + after) + after

    def _around_checksum(self, payload: bytes) -> tuple[bytes, bytes]:
        if self.kind.startswith("tcp"):
            flags = self.values["tcp_flags"]
            numbers = struct.pack("!IIHH", 0 if flags & 0x02 else 1, flags >> 4 & 1, 5 << 12 | flags, 4096)
            return self._fields(tcp_src=2, tcp_dst=2) + numbers, bytes(2) + payload
        if self.kind.startswith("udp"):
            return self._fields(udp_src=2, udp_dst=2) + (8 + len(payload)).to_bytes(2), payload
        if self.kind in (SOLICIT, ADVERT):
            number, option, address = (135, 1, "nd_sll") if self.kind == SOLICIT else (136, 2, "nd_tll")
            options = bytes((option, 1)) + self._fields(**{address: 6}) if self.size else b""
            return bytes((number, 0)), self._fields(nd_reserved=4, nd_target=16) + options
        name = "icmp" if self.kind == "icmp" else "icmpv6"
        return self._fields(**{f"{name}_type": 1, f"{name}_code": 1}), struct.pack("!HH", self.echo_id, 1) + payload


def _checksum(data: bytes) -> bytes:
    return (0xFFFF - int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)


def _crc32c(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return (crc ^ 0xFFFFFFFF).to_bytes(4, "little")

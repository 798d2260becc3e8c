"""Captures as tools save them, and damaged ones."""

import struct

import pytest
from scapy.layers.l2 import Ether
from scapy.utils import PcapNgWriter, PcapWriter

from p4vs._captures.reading import Capture, in_time_order, records
from p4vs._errors import P4vsError
from tests.support.command import write_pcap
from tests.support.switch import udp

TIMED = [(1_700_000_000_250_000_000, udp(1)), (1_700_000_001_500_000_000, udp(2, payload=b"odd"))]
WRITERS = {
    "pcap": PcapWriter,
    "big-endian": lambda path: PcapWriter(path, endianness=">"),
    "nanoseconds": lambda path: PcapWriter(path, nano=True),
    "pcapng": PcapNgWriter,
}


def saved(path, form):
    with WRITERS[form](str(path)) as writer:
        for time, frame in TIMED:
            packet = Ether(frame)
            packet.time = time / 10**9
            writer.write(packet)
    return path


@pytest.mark.parametrize("form", WRITERS)
def test_each_form_reads_alike(form, tmp_path):
    assert list(Capture(saved(tmp_path / "in", form), 3)) == [(time, 3, frame) for time, frame in TIMED]


def test_big_endian_pcapng_in_binary_fractions():
    def block(kind, body):
        return struct.pack(">II", kind, len(body) + 12) + body + struct.pack(">I", len(body) + 12)

    data = block(0x0A0D0D0A, struct.pack(">IHHq", 0x1A2B3C4D, 1, 0, -1))
    data += block(1, struct.pack(">H2xIHHB3x", 1, 0, 9, 1, 0x80 | 10))
    data += block(4, bytes(4)) + block(6, struct.pack(">5I", 0, 0, 1536, 42, 42) + udp() + bytes(2))
    assert list(records(data, "in")) == [(1_500_000_000, udp(), 42)]


def test_frames_merge_by_time_even_from_an_unsorted_file(tmp_path):
    one = Capture(write_pcap(tmp_path / "1", [(5, b"c"), (1, b"a"), (5, b"d")]), 1)
    two = Capture(write_pcap(tmp_path / "2", [(2, b"b"), (5, b"e")]), 2)
    assert b"".join(frame for _, _, frame in in_time_order([one, two])) == b"abcde"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "frame 2: the file ends in the middle"),
        (lambda data: data[:10], "frame 1: the file ends in the middle"),
        (lambda data: b"", "not a capture"),
        (lambda data: b"\x1f\x8b" + data, "gunzip"),
        (lambda data: data[:20] + b"\x71" + data[21:], "link type is 113"),
        (lambda data: data[:32] + b"\xff" * 4 + data[36:], "frame 1: it has 4,294,967,295 bytes"),
    ],
)
def test_damage_is_named(damage, message, tmp_path):
    path = saved(tmp_path / "in.pcap", "pcap")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(P4vsError, match=f"in.pcap: .*{message}"):
        Capture(path, 1)

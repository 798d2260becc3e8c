"""Bursts of like frames take short cuts through the parser and the lookup, which one odd frame must not share."""

import struct
from collections import Counter

import pytest

from tests.support.command import daemon, read_pcap, write_pcap
from tests.support.switch import translator_for, udp, uncached
from tests.switch.test_live import eventually, statistics

BURST, FRAGMENT_BITS = 32, range(162, 176)
UDP = udp(payload=bytes(18))
TCP = UDP[:23] + b"\6" + UDP[24:38] + struct.pack("!IIHH4x", 1, 2, 0x5010, 512) + bytes(6)
EVERY_FIELD = (
    "dl_src=02:00:00:00:00:01,dl_dst=02:00:00:00:00:02,vlan_tci=0,nw_src=10.0.0.99,nw_dst=10.0.0.1,"
    "nw_tos=0,nw_ecn=0,nw_ttl=64,nw_frag=no,tp_src=1000,tp_dst=53"
)
RULES = f"""
priority=2,udp,{EVERY_FIELD},actions=mod_tp_dst:54,mod_nw_src:10.0.0.7,mod_dl_src:02:00:00:00:00:09,2
priority=2,tcp,{EVERY_FIELD},tcp_flags=0x010,actions=mod_tp_src:5,dec_ttl,2
priority=1,actions=mod_dl_dst:02:00:00:00:00:03,2
"""


def flipped(frame, bit):
    return (int.from_bytes(frame) ^ 1 << 8 * len(frame) - 1 - bit).to_bytes(len(frame))


@pytest.mark.parametrize("usual", [UDP, TCP], ids=["udp", "tcp"])
def test_a_frame_that_differs_in_any_bit_or_its_length_goes_its_own_way(usual, tmp_path):
    bits = sorted(range(8 * 54), key=FRAGMENT_BITS.__contains__)  # last, since few frames can wait behind a miss
    odd_ones = [*(usual[:length] for length in range(14, 60)), *(flipped(usual, bit) for bit in bits)]
    frames = [odd if place == n % BURST else usual for n, odd in enumerate(odd_ones) for place in range(BURST)]
    (tmp_path / "flows.txt").write_text(RULES)
    source = write_pcap(tmp_path / "in.pcap", enumerate(frames))
    ports = [f"--port=1=dpdk:net_pcap1,rx_pcap={source}", f"--port=2=dpdk:net_pcap2,tx_pcap={tmp_path}/out.pcap"]
    with daemon("run", tmp_path / "flows.txt", *ports, "--buffers=32767") as switch:
        lookups = ("upcalls", "microflow_hits", "megaflow_hits")
        eventually(lambda: sum(map(statistics(switch).get, lookups)) == len(frames))
    expected = uncached(translator_for(RULES), [(1, frame) for frame in frames])[2]
    assert Counter(frame for _, frame in read_pcap(tmp_path / "out.pcap")) == Counter(expected)
    assert {frame[:6] == usual[:6] for frame in expected} == {True, False}

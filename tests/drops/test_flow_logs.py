"""The `sample` action and IPFIX, as nfcapd and tshark read them."""

import json
import struct
import subprocess
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path

import pytest

from p4vs._control_socket import run_command
from p4vs._flow.frame import extract
from p4vs._ipfix.records import MOST_MESSAGE_BYTES, Counts, bodies, message, record
from p4vs._translation.samples import SamplePoint
from p4vs._translation.translator import Translator
from tests.drops.support import COLLECTORS, Rig, once_sampled, require
from tests.drops.test_capture import tshark
from tests.openflow.support import until
from tests.oracle.case import Case
from tests.oracle.generator.pipelines import random_case
from tests.support.command import refusal, write_pcap
from tests.support.switch import switch_with, translator_for, udp

RULES = """\
priority=3,ip,nw_dst=10.0.0.9,actions=sample(probability=65535,collector_set_id=1,obs_point_id=9)
priority=2,ip,nw_dst=10.0.0.5,actions=sample(probability=65535,collector_set_id=5),output:2
priority=2,ip,nw_dst=10.0.0.3,actions=mod_nw_dst:10.0.0.4,sample(probability=65535,collector_set_id=1,sampling_port=2),2
priority=1,actions=sample(probability=65535,collector_set_id=1,obs_domain_id=77,obs_point_id=3,ingress),output:2
"""


def tcp6(flags):
    addresses = ip_address("fd00::1").packed + ip_address("fd00::2").packed
    segment = struct.pack("!HH8xBB6x", 4000, 443, 0x50, flags)
    return udp()[:12] + struct.pack("!HIHBB", 0x86DD, 6 << 28, len(segment), 6, 64) + addresses + segment


def test_nfcapd_collects_the_flows(network, tmp_path):
    require("nfcapd", "nfdump")
    (logs := tmp_path / "logs").mkdir()
    command = [*network.switch.prefix, "nfcapd", "-b", "127.0.0.1", "-p", "4739", "-w", logs]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as collector:

        def unread_bytes():
            sockets = [line.split() for line in Path(f"/proc/{collector.pid}/net/udp").read_text().splitlines()]
            return [int(words[4].partition(":")[2], 16) for words in sockets if words[1] == "0100007F:1283"]

        try:
            until(unread_bytes)
            with Rig(network, tmp_path, RULES).running("--ipfix=1=127.0.0.1") as rig:
                rig.send(1, [udp(1, payload=bytes(72))] * 50 + [udp(9)] * 2 + [udp(5), udp(3), tcp6(2), tcp6(16)])
                drops = rig.balanced(56)
                until(lambda: "records: 0" not in run_command(rig.control, "ipfix/show", []))
                assert "samples: 55\n" in run_command(rig.control, "ipfix/show", [])
                assert "flow_sample(probability=65535" in run_command(rig.control, "dpctl/dump-flows", [])
            until(lambda: unread_bytes() == [0])
        finally:
            collector.terminate()
    assert (drops["drops_by_port"], drops["balance"]["out"]["sent"]) == ({"1": {"rule": 2}}, 54)

    printed = subprocess.run(["nfdump", "-R", logs, "-o", "json"], capture_output=True, text=True, check=True).stdout
    flows = {}
    for each in json.loads(printed):
        key = each.get("dst4_addr") or each["dst6_addr"], each["proto"], each["dst_port"]
        key += each["input_snmp"], each["output_snmp"], each["direction"]
        packets, size = flows.get(key, (0, 0))
        flows[key] = packets + each["in_packets"], size + each["in_bytes"]
    assert flows == {
        ("10.0.0.1", 17, 53, 1, 0, 0): (50, 5000),
        ("10.0.0.9", 17, 53, 1, 0, 0): (2, 56),
        ("10.0.0.4", 17, 53, 1, 2, 1): (1, 28),
        ("fd00::2", 6, 443, 1, 0, 0): (2, 120),
    }


def test_sampling_changes_no_frame_of_random_pipelines():
    def sampling(case):
        sample = "actions=clone(sample(probability=30000,collector_set_id=1)),"
        rules = [
            rule if "conjunction" in rule or "drop" in rule or "meter" in rule else rule.replace("actions=", sample)
            for rule in case.rules
        ]
        return replace(case, rules=rules).pipeline()

    empty = [Translator(Case((), ()).pipeline()) for _ in range(2)]
    with switch_with(empty[0]) as plain, switch_with(empty[1], collectors=COLLECTORS) as sampled:
        for seed in range(12):
            case = random_case(seed)
            traffic = [arrival[1:] for arrival in case.arrivals]
            for switch in (plain, sampled):
                switch.cache.change_rules(Translator(sampling(case)))
            assert plain.forward(traffic, seed) == sampled.forward(traffic, seed), seed
            statistics = once_sampled(sampled)
    assert statistics["balance"]["out"]["samples"] > 100


def test_tshark_reads_every_template_from_any_one_message(tmp_path):
    ping = udp()[:23] + b"\1" + udp()[24:34] + bytes([8, 0, 0, 0, 0, 0, 0, 0])
    ping6 = tcp6(0)[:20] + bytes([58]) + tcp6(0)[21:54] + bytes([128]) + bytes(19)
    arp = udp()[:12] + bytes.fromhex("81000007 0806") + bytes(28)
    point, counts = SamplePoint(655, 1, 77, 0xFFFF_FFFE, 2, True), Counts(1000, 2000, 300, 4200, 2800, 0x12)
    records = [record(point, extract(frame, 1), counts) for frame in [arp, ping, tcp6(2), ping6, *[udp()] * 20]]
    messages = [message(body, 2, 0, domain) for domain, (body, _) in enumerate(bodies(records))]
    assert max(map(len, messages)) <= MOST_MESSAGE_BYTES
    frames = [udp(payload=each)[:36] + (4739).to_bytes(2) + udp(payload=each)[38:] for each in messages]
    path = write_pcap(tmp_path / "ipfix.pcap", enumerate(frames))
    fields = ("observation_point_id", "packets", "vlanid", "icmp_ipv4_type", "icmp_ipv6_type", "dstport")
    rows = tshark(path, *(f"cflow.{name}" for name in fields), "_ws.expert")
    assert sum(row[0].count("4294967294") for row in rows) == len(records)
    assert {tuple(cell.partition(",")[0] for cell in row[1:]) for row in rows} == {
        ("300", "7", "", "", "", ""),
        ("300", "0", "", "", "53", ""),
        ("300", "0", "8", "", "", ""),
        ("300", "0", "", "", "443", ""),
        ("300", "0", "", "128", "", ""),
    }


@pytest.mark.parametrize(("limit", "least", "most"), [(10**6, 320, 480), (40, 10, 10)])
def test_the_datapath_chooses_and_limits_the_samples(limit, least, most):
    """4,000 packets at a tenth give 400 samples, with a deviation of 19."""
    rules = "actions=sample(probability=6553,collector_set_id=1),output:2"
    with switch_with(translator_for(rules), collectors=COLLECTORS, sample_limit=limit) as switch:
        for _ in range(8):
            assert len(switch.forward([(1, udp())] * 500)[2]) == 500
        statistics = once_sampled(switch)
    balance = statistics["balance"]
    assert least <= balance["out"]["samples"] <= most
    assert 320 <= balance["out"]["samples"] + statistics["drops"]["sample_rate"] <= 480
    assert (statistics["upcalls"], balance["unaccounted"]) == (1, 0)


@pytest.mark.parametrize(
    "text", ["127.0.0.1:4739", "1=", "x=127.0.0.1", "1=127.0.0.1:70000", "4294967296=::1", "1=::1"]
)
def test_a_bad_collector_is_refused(text):
    assert "is not SET=HOST[:PORT]" in refusal("run", "--port=1=none", f"--ipfix={text}")

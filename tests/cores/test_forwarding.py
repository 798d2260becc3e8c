"""Two forwarding cores, with traffic on both at once."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from p4vs._monitoring import window
from tests.conntrack.test_hosts import stands_for
from tests.drops.support import Rig
from tests.ports.support import eventually
from tests.support.command import P4VS, daemon, p4vs, read_pcap, write_pcap
from tests.support.hosts import copies_a_file
from tests.support.switch import udp
from tests.upgrades.support import Conversation, client_and_server, live_switch, ofctl, statistics, strict_nat

FLOWS, FRAMES_A_FLOW = 16, 100


def received_by_core(control):
    return [core["rx_packets"] for core in window.ask(control)["cores"]]


def test_flows_that_miss_on_both_cores_leave_one_queue_in_order_and_counted(network, tmp_path, two_cores):
    flows = {port: range(100 * port, 100 * port + FLOWS) for port in (1, 2)}
    rules = "".join(f"udp,tp_src={flow},actions=3\n" for port in flows for flow in flows[port])
    rig, out, seen = Rig(network, tmp_path, rules), tmp_path / "out.pcap", tmp_path / "seen.pcapng"
    (tmp_path / "ports.txt").write_text("1 a dummy\n2 b dummy\n3 c dummy\n")
    frames = {
        port: [udp(1, flow, n.to_bytes(2)) for n in range(FRAMES_A_FLOW) for flow in flows[port]] for port in flows
    }
    options = (two_cores, "--max-sleep=2000", "--compile-budget=0", f"--listen=punix:{tmp_path}/openflow")
    total = 2 * FLOWS * FRAMES_A_FLOW
    with rig.running(*options, f"--port=3=dpdk:net_pcap0,tx_pcap={out}"), ThreadPoolExecutor() as pool:
        command = [*P4VS, "capture", f"--unixctl={rig.control}", "-w", seen, f"--count={2 * total}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as capture:
            network.callback(capture.kill)
            capture.stderr.readline()
            list(pool.map(rig.send, frames, frames.values()))
            assert rig.balanced(total)["balance"]["out"]["sent"] == total
            assert capture.communicate(timeout=60)[1] == f"p4vs: {2 * total} packets captured, 0 lost\n"
        rig.openflow = f"unix:{tmp_path}/openflow"
        assert re.findall(r"n_packets=(\d+)", ofctl(rig, "dump-flows")) == [str(FRAMES_A_FLOW)] * 2 * FLOWS
        assert eventually(lambda: received_by_core(rig.control) == [total // 2] * 2)
        assert " on CPU " in p4vs("top", f"--unixctl={rig.control}", "--count=1", "--interval=0.2").stdout
    sent = [frame for _, frame in read_pcap(out)]
    for flow in (*flows[1], *flows[2]):
        assert [int.from_bytes(frame[42:]) for frame in sent if frame[34:36] == flow.to_bytes(2)] == [
            *range(FRAMES_A_FLOW)
        ]


def test_a_translated_connection_across_both_cores_outlives_an_upgrade(network, tmp_path, two_cores):
    client, _ = client_and_server(network)
    with live_switch(network, tmp_path, strict_nat(), two_cores) as switch:
        conversation = Conversation(network, client)
        assert conversation.goes_on() and client.pings("10.0.0.2", "-s5000")
        assert all(eventually(lambda: all(counts := received_by_core(switch.control)) and counts))
        before = switch.datapath_pid()
        p4vs("upgrade", f"--unixctl={switch.control}")
        assert conversation.goes_on() and switch.datapath_pid() != before
        conversation.end()
        assert eventually(lambda: all(received_by_core(switch.control)))
        assert eventually(lambda: statistics(switch)["balance"]["unaccounted"] == 0)


def test_no_segment_of_a_fast_connection_is_invalid(network, tmp_path, two_cores):
    client, server = network.add_host(1), network.add_host(2)
    stands_for(client, "10.0.0.100", server)
    rules = strict_nat() + "table=1,priority=40000,ct_state=+trk+inv,actions=drop\n"
    with live_switch(network, tmp_path, rules, two_cores) as switch:
        assert copies_a_file(client, server, "10.0.0.2", size=32 << 20)
        assert re.findall(r"n_packets=(\d+).*\+inv", ofctl(switch, "dump-flows")) == ["0"]


@contextmanager
def flooded(folder, rules, two_cores):
    """Ports 1 and 2 always have frames, and 3 and 4 take any."""
    (folder / "flows.txt").write_text(rules)
    capture = write_pcap(folder / "in.pcap", [(0, udp())] * 64)
    ports = [f"--port={n}=dpdk:net_pcap{n},rx_pcap={capture},infinite_rx=1" for n in (1, 2)]
    ports += [f"--port={n}=dpdk:net_null{n},no-rx=1" for n in (3, 4)]
    sockets = (f"--listen=punix:{folder}/openflow", f"--unixctl={folder}/control")
    with daemon("run", folder, two_cores, "--buffers=16383", *ports, *sockets) as switch:
        switch.openflow, switch.control = f"unix:{folder}/openflow", folder / "control"
        yield switch


def sent_by(switch, port):
    return int(re.findall(r"tx pkts=(\d+)", ofctl(switch, "dump-ports", str(port)))[0])


def test_no_core_forwards_by_an_old_rule_after_the_barrier(tmp_path, two_cores):
    with flooded(tmp_path, "ip,actions=ct(commit,table=1)\ntable=1,actions=3\n", two_cores) as switch:
        for old, new in [(3, 4), (4, 3)] * 3:
            ofctl(switch, "mod-flows", f"table=1,actions={new}")
            at_barrier, goal = sent_by(switch, old), sent_by(switch, new) + 10_000
            eventually(lambda new=new, goal=goal: sent_by(switch, new) > goal)
            assert sent_by(switch, old) == at_barrier
        assert all(received_by_core(switch.control))
        findings = p4vs("doctor", f"--unixctl={switch.control}", "--seconds=0.3", "--json", check=False).stdout
        assert "findings" in json.loads(findings)


def test_a_meter_that_both_cores_use_passes_its_rate_once(tmp_path, two_cores):
    rate, burst = 100_000, 1000
    with flooded(tmp_path, "actions=4\n", two_cores) as switch:
        ofctl(switch, "add-meter", f"meter=1,pktps,burst,stats,bands=type=drop,rate={rate},burst_size={burst}")
        start = time.monotonic()
        ofctl(switch, "mod-flows", "actions=meter:1,output:3")
        eventually(lambda: sent_by(switch, 3) > rate)
        ofctl(switch, "mod-flows", "actions=4")
        passed = sent_by(switch, 3)
        assert passed <= burst + rate * (time.monotonic() - start)
        offered, dropped = map(int, re.findall(r"packet_(?:in_)?count:(\d+)", ofctl(switch, "meter-stats")))
        assert offered - dropped == passed < dropped

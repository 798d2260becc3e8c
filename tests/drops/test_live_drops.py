"""The drops and the balance of a live switch."""

import json
import os
import signal

from tests.drops.support import Rig
from tests.openflow.support import ask, monitoring, until
from tests.support.command import daemon, p4vs, refusal
from tests.support.hosts import copies_a_file
from tests.support.switch import udp

WIRE = "in_port=1,actions=2\nin_port=2,actions=1\n"


def terms(drops):
    return {f"{side} {term}": n for side in ("in", "out") for term, n in drops["balance"][side].items() if n}


def test_ports_and_openflow_have_their_names_and_terms(network, tmp_path):
    rules = WIRE + "priority=40000,cookie=7,ip,nw_dst=10.0.0.9,actions=drop\n"
    rules += "priority=40000,ip,nw_dst=10.0.0.7,actions=controller\n"
    socket = tmp_path / "openflow"
    with Rig(network, tmp_path, rules).running(f"--listen=punix:{socket}") as rig:
        assert "No packet was dropped." in p4vs("drops", f"--unixctl={rig.control}").stdout
        network.switch.run("ip", "link", "set", "port2", "mtu", "500")
        rig.send(1, [udp(9)] * 4 + [udp(payload=bytes(900))] * 2 + [udp()])
        with monitoring(socket, "OpenFlow13", "65534") as monitor:
            rig.send(2, [udp(7)])
            monitor.lines("PACKET_IN", 1)
        for actions in ("output:1,output:2", "output:77"):
            ask(socket, "packet-out", f"in_port=controller packet={udp().hex()} actions={actions}")
        ask(socket, "mod-port", "2", "no-receive")
        rig.send(2, [udp()])
        rig.balanced(9)
        network.switch.run("ip", "link", "set", "port2", "down")
        rig.send(1, [udp()] * 3)

        drops = rig.balanced(12)
        assert drops["drops_by_port"] == {
            "1": {"rule": 4, "tx_link_down": 3, "tx_over_mtu": 2},
            "2": {"port_not_receiving": 1},
            "65533": {"unknown_port": 1},
        }
        expected = {"in received": 12, "in packet_outs": 2, "in copies": 1, "out sent": 3, "out packet_ins": 1}
        assert {term: count for term, count in terms(drops).items() if "fences" not in term} == expected

        text = p4vs("drops", f"--unixctl={rig.control}").stdout
        assert "From port 1 (left):" in text and "unaccounted: 0" in text
        assert "from port 1 (left): table=0 cookie=0x7 priority=40000,ip,nw_dst=10.0.0.9" in text
        of_one = json.loads(p4vs("drops", f"--unixctl={rig.control}", "--json", "--port=right").stdout)
        assert (list(of_one["drops_by_port"]), of_one["drop_causes"]) == (["2"], [])
        assert "no port '5'" in refusal("drops", f"--unixctl={rig.control}", "--port=5")


def test_the_books_outlive_controllers_that_are_killed_under_traffic(network, tmp_path):
    rig = Rig(network, tmp_path, "udp,tp_src=0x1/0x1,actions=drop\npriority=1,in_port=1,actions=2\n")
    address, ports = f"unix:{tmp_path}/target", ("--port=1=port1", "--port=2=port2", "--buffers=8191")
    attach = ("run", tmp_path, f"--p4runtime={address}", f"--unixctl={rig.control}", "--compile-budget=0")
    flows = [udp(source_port=port) for port in range(100)]
    with daemon("datapath", f"--p4runtime={address}", *ports, prefix=network.switch.prefix):
        rig.send(1, flows)
        with daemon(*attach, "--without=megaflows", status=-signal.SIGKILL) as first:
            rig.send(1, flows[:20])
            rig.balanced(120)
            first.process.send_signal(signal.SIGSTOP)
            rig.send(1, flows[20:50])
            first.process.kill()
            first.process.wait()
        with daemon(*attach):
            rig.send(1, flows[:20])
            drops = rig.balanced(170)
    assert (drops["drops_by_port"]["1"]["rule"], drops["balance"]["out"]["sent"]) == (20, 20)
    lost = drops["balance"]["out"]["to_earlier_controllers"] - drops["balance"]["in"]["from_earlier_controllers"]
    assert drops["drops_by_port"]["1"]["no_controller"] + lost == 130


def test_the_books_balance_again_after_the_datapath_dies_with_packets_on_their_way(network, tmp_path):
    flows = [udp(source_port=port) for port in range(30)]
    with Rig(network, tmp_path, WIRE).running("--compile-budget=0", "--without=megaflows") as rig:
        (datapath,) = rig.switch.children()
        rig.switch.process.send_signal(signal.SIGSTOP)
        rig.send(1, flows * 2)
        os.kill(datapath, signal.SIGKILL)
        rig.switch.process.send_signal(signal.SIGCONT)
        rig.switch.until("restarted")
        before = rig.balanced(0)["balance"]
        rig.send(2, flows)
        after = rig.balanced(before["in"]["received"] + 30)["balance"]
        until(lambda: rig.drops()["balance"]["out"]["sent"] >= before["out"]["sent"] + 30)
    assert after["dropped"] == before["dropped"]


def test_segments_are_a_term(network, tmp_path):
    one, two = network.add_host(1), network.add_host(2)
    (rules := tmp_path / "flows.txt").write_text(WIRE)
    ports = ("--port=1=port1", "--port=2=port2", "--port=3=queue:2,default")  # a queue takes no large segment
    options = (*ports, "--buffers=8191", f"--unixctl={tmp_path}/control")
    with daemon("run", rules, *options, prefix=network.switch.prefix):
        assert copies_a_file(one, two, "10.0.0.2", 1 << 20)

        def balance():
            return json.loads(p4vs("drops", options[-1], "--json").stdout)["balance"]

        settled = until(lambda: not (found := balance())["unaccounted"] and found)
    assert 0 < settled["in"]["segments"] < settled["out"]["sent"]

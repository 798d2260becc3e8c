"""What a switch sends unasked, as `ovs-ofctl monitor` prints it from p4vs and from Open vSwitch."""

import re
import struct
from contextlib import ExitStack
from tempfile import NamedTemporaryFile

import pytest

from p4vs._wire.cursor import as_property
from p4vs._wire.messages import message
from p4vs._wire.versions import NICIRA, V10, V13, V14, V15
from tests.openflow.support import Client, monitoring, printed
from tests.support.switch import udp

FRAME = udp(payload=bytes(30)).hex()


class Watch(ExitStack):
    def __init__(self, pair, *arguments):
        super().__init__()
        self._monitors = [self.enter_context(monitoring(path, pair.version, *arguments)) for path in pair.paths]

    def agreed(self, awaited="", count=0, leave_out="^$"):
        ours, theirs = (
            sorted(filter(None, (re.sub(leave_out, "", line) for line in monitor.lines(awaited, count))))
            for monitor in self._monitors
        )
        assert ours == theirs
        return "\n".join(ours)


def send(pair, actions="table"):
    """Until the packet's first recirculation, Open vSwitch gives "packet_out" as the reason for any packet-in."""
    pair.change("packet-out", f"in_port=1,packet={FRAME},actions={actions}")


def add(pair, *rules):
    with NamedTemporaryFile("w") as file:
        print(*rules, sep="\n", file=file, flush=True)
        pair.change("add-flows", file.name, version="OpenFlow13")


@pytest.mark.parametrize("each_version", ["OpenFlow10", "OpenFlow15"], indirect=True)
@pytest.mark.parametrize("form", ["standard", "nxt_packet_in", "nxt_packet_in2"])
def test_packet_in(each_version, form):
    add(
        each_version,
        "cookie=5,udp,actions=load:7->reg1[],set_tunnel:9,mod_tp_dst:8,ct(zone=2,table=1)",
        "table=1,cookie=6,actions=controller:20,controller(userdata=01.02),controller(id=3)",
    )
    with Watch(each_version, "65534", f"--packet-in-format={form}") as watch:
        send(each_version)
        assert "tp_dst=8" in watch.agreed("PACKET_IN", 2)


@pytest.mark.parametrize("each_version", ["OpenFlow13", "OpenFlow15"], indirect=True)
def test_the_reasons_for_a_packet_in(each_version):
    each_version.change("add-group", "group_id=1,type=all,bucket=controller")
    add(
        each_version,
        "table=1,priority=0,actions=controller",
        "table=2,ip,actions=mod_nw_ttl:1,dec_ttl",
        "table=3,ip,actions=write_actions(controller)",
        "table=4,ip,actions=group:1",
    )
    with Watch(each_version, "65534", "--packet-in-format=standard") as watch:
        send(each_version, "controller," + ",".join(f"clone(ct(table={table}))" for table in range(1, 6)))
        assert "via no_match" in watch.agreed("PACKET_IN", 4, leave_out="table_id=3 cookie=0x0 ")


@pytest.mark.parametrize("each_version", ["OpenFlow10", "OpenFlow15"], indirect=True)
def test_a_paused_packet_goes_on_when_it_is_resumed(each_version):
    add(
        each_version,
        "udp,actions=load:7->reg1[],push:reg1[],resubmit(,1),pop:reg2[],controller(userdata=01)",
        "table=1,udp,actions=controller(pause),mod_tp_dst:8",
    )
    with Watch(each_version, "65534", "resume", "--packet-in-format=nxt_packet_in2") as watch:
        send(each_version)
        said = watch.agreed("NXT_PACKET_IN2", 2, leave_out=r"continuation\..*|table_id=1 cookie=0x0 ")
    assert "reg2=0x7" in said and "tp_dst=8" in said


@pytest.mark.parametrize("each_version", ["OpenFlow13", "OpenFlow15"], indirect=True)
def test_flow_removed(each_version):
    each_version.change("add-group", "group_id=1,type=all")
    with Watch(each_version, "65534") as watch:
        for rule in ("table=1,ip,actions=1", "arp,actions=group:1", "tcp,hard_timeout=1,actions=1"):
            each_version.change("add-flow", f"send_flow_rem,cookie=3,{rule}")
        each_version.change("add-flow", "table=1,udp,actions=1")
        send(each_version, "resubmit(,1)")
        each_version.change("del-flows", "table=1")
        each_version.change("del-groups")
        assert "reason=hard" in watch.agreed("FLOW_REMOVED", 3, leave_out=r"duration[\d.]+s")


def test_port_status(each_version):
    with Watch(each_version, "65534") as watch:
        each_version.change("mod-port", "2", "no-forward")
        each_version.change("mod-port", "2", "forward")
        assert "NO_FWD" in watch.agreed("PORT_STATUS", 2)


@pytest.mark.parametrize("spec", ["", "!initial,!actions,!delete,table=1,out_port=2"])
def test_flow_monitors(each_version, spec):
    each_version.change("add-flow", "table=1,arp,actions=2")
    with Watch(each_version, f"watch:{spec}") as watch:
        each_version.change("add-flow", "table=1,cookie=4,idle_timeout=900,ip,actions=2")
        each_version.change("add-flow", "table=2,ip,actions=1")
        each_version.change("add-flow", "table=2,ip,actions=3")
        each_version.change("mod-flows", "table=1,ip,actions=2,3")
        each_version.change("del-flows", "arp")
        assert "event=MODIFIED" in watch.agreed()


def _role(version, number, generation):
    if version == V10:
        return message(version, "role", struct.pack("!I", number - 1), NICIRA)
    return message(version, "role", struct.pack("!I4xQ", number, generation))


@pytest.mark.parametrize("version", [V10, V13, V14, V15])
def test_roles(pair, version):
    equal, primary, said = 1, 2, []
    change, generation = message(version, "option_mod", struct.pack("!H6x", 2), NICIRA), version * 10
    for path in pair.paths:
        with Client(path, version) as first, Client(path, version) as second:
            replies = first.ask(_role(version, primary, generation), change)
            replies += second.ask(_role(version, primary, generation - 1), _role(version, primary, generation + 1))
            replies += first.ask(change, _role(version, equal, 0), change, _role(version, 9, 0))
            said.append(printed(replies))
    assert said[0] == said[1] and "OFPT_ERROR" in str(said[0])


@pytest.mark.parametrize("version", [V13, V14, V15])
def test_a_connection_gets_only_the_events_that_it_asks_for(pair, version):
    only_deletes = struct.pack("!16xII", 4, 0) if version == V13 else as_property(3, bytes(4))
    get, said = message(version, "get_async"), []
    with Client(pair.ours, version) as ours, Client(pair.theirs, version) as theirs:
        replies = [client.ask(get, message(version, "set_async", only_deletes), get) for client in (ours, theirs)]
        for command in ("mod-port 2 no-forward", "mod-port 2 forward", "add-flow send_flow_rem,actions=1", "del-flows"):
            pair.change(*command.split())
        for client, before in zip((ours, theirs), replies, strict=True):
            said.append([re.sub(r"duration\S+", "", line) for line in printed(before + client.ask())])
    assert said[0] == said[1]
    assert "OFPT_FLOW_REMOVED" in str(said[0]) and "OFPT_PORT_STATUS" not in str(said[0])

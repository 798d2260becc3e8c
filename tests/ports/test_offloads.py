"""A large segment stays whole where it can, and always ends as if the sender's card had cut it."""

import pytest

from tests.ports.front_end import GUEST_CSUM, OFFLOADS, PLAIN, Guest
from tests.ports.segments import UDP, large_segment, on_the_wire
from tests.ports.support import switch_in
from tests.support.command import daemon
from tests.support.hosts import copies_a_file

_VLAN = "push_vlan:0x8100,set_field:4103->vlan_vid"
_NAT = "ct(commit,table=1,nat(src={}:5000))"
# The actions for each IP version, and whether a large segment survives them. Port 2 takes it, and 3 and 4 do not.
CASES = {
    "output": ("2", "2", True),
    "rewrites": ("mod_nw_src:1.2.3.4,mod_tp_dst:9,dec_ttl,2", "set_field:fe::9->ipv6_dst,mod_tp_src:9,2", True),
    "vlan": (f"{_VLAN},2",) * 2 + (True,),
    "vlan and back over a loop": (f"{_VLAN},5",) * 2 + (True,),
    "nat": (_NAT.format("10.9.9.9"), _NAT.format("[fd00::9]"), True),
    "replicas": ("3,mod_tp_dst:9,2,mod_tp_dst:10,4",) * 2 + (True,),
    "length check": ("check_pkt_larger(1500)->reg0[0],resubmit(,2)",) * 2 + (True,),
    "mpls": ("push_mpls:0x8847,2",) * 2 + (False,),
    "truncation": ("output(port=2,max_len=1000)",) * 2 + (False,),
    "queue": ("7",) * 2 + (False,),
}
_REST = "table=1,ct_state=+trk-inv,actions=2\ntable=2,reg0=0,actions=2\nin_port=6,dl_vlan=7,actions=pop_vlan,2\n"
_FIRST_PORT = 1000


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder, rules = tmp_path_factory.mktemp("offloads"), _REST
    for port, (four, six, _) in enumerate(CASES.values(), _FIRST_PORT):
        for protocol in ("tcp", "udp"):
            rules += f"in_port=1,{protocol},tp_src={port},actions={four}\n"
            rules += f"in_port=1,{protocol}6,tp_src={port},actions={six}\n"
    with switch_in(None, folder, rules, max_sleep=500) as switch, Guest(OFFLOADS) as one, Guest(OFFLOADS) as two:
        with Guest(PLAIN) as three, Guest(PLAIN | GUEST_CSUM) as four:
            for number, guest in enumerate((one, two, three, four), 1):
                switch.add(number, f"vhost:{folder}/{number}")
                guest.connect(folder / str(number))
            for number, device in {5: "loop:6", 6: "loop:5", 7: "queue:2"}.items():
                switch.add(number, device)
            yield one, two, three, four
        assert switch.balances()


def _next_frames(guest, count):
    """As they would be on a wire, and in how many pieces they came."""
    frames, pieces = [], 0
    while len(frames) < count:
        frames += on_the_wire(*guest.receive())
        pieces += 1
    return frames, pieces


@pytest.mark.parametrize("six", [False, True], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("case", CASES)
def test_it_ends_as_if_it_had_been_cut_first(rig, case, six):
    sender, *receivers = rig if case == "replicas" else rig[:2]
    flow = {"six": six, "source_port": _FIRST_PORT + list(CASES).index(case)}
    for request, frame in (
        large_segment(65000, **flow),
        large_segment(1801, 600, flags=0x98, **flow),
        large_segment(333, 0, **flow),
        large_segment(1333, 0, protocol=UDP, **flow),
    ):
        segments = on_the_wire(request, frame)
        sender.send(frame, request)  # the first goes by way of the controller
        first = [_next_frames(each, len(segments))[0] for each in receivers]
        for segment in segments:
            sender.send(segment)
        expected = [_next_frames(each, len(segments))[0] for each in receivers]
        sender.send(frame, request)
        frames, pieces = zip(*(_next_frames(each, len(segments)) for each in receivers), strict=True)
        assert first == list(frames) == expected
        assert pieces == (1 if CASES[case][2] else len(segments), *[len(segments)] * (len(receivers) - 1))


def test_a_guest_gets_only_the_offloads_that_it_asked_for(rig):
    request, frame = large_segment(100, 0, source_port=_FIRST_PORT + list(CASES).index("replicas"))
    for _ in range(2):
        rig[0].send(frame, request)
        flags = [each.receive()[0].flags for each in rig[1:]]
    assert flags == [1, 0, 1]


@pytest.mark.parametrize("kind", ["geneve", "gre"])
def test_a_tunnel_carries_the_segments(tmp_path, kind):
    (tmp_path / "ports.txt").write_text(f"1 one dummy\n2 tunnel {kind} remote_ip=172.16.0.2 csum=true\n")
    (tmp_path / "flows.txt").write_text("in_port=1,actions=2")
    ports = f"--port=1=vhost:{tmp_path}/1", f"--port=underlay=vhost:{tmp_path}/2", "--buffers=8191"
    underlay = (
        "--underlay-ip=172.16.0.1/24",
        "--underlay-mac=02:00:00:00:00:09",
        "--underlay-neighbour=172.16.0.2=02:00:00:00:00:08",
    )
    with daemon("run", tmp_path, *ports, *underlay), Guest(OFFLOADS) as one, Guest(OFFLOADS) as wire:
        one.connect(tmp_path / "1")
        wire.connect(tmp_path / "2")
        for request, frame in (large_segment(65000), large_segment(1333, 0, protocol=UDP)):
            segments = on_the_wire(request, frame)
            for segment in segments:
                one.send(segment)
            expected = [wire.receive() for _ in segments]
            assert all(outer.endswith(inner) for (_, outer), inner in zip(expected, segments, strict=True))
            one.send(frame, request)
            assert [wire.receive() for _ in segments] == expected


@pytest.mark.parametrize("tags", [_VLAN, f"{_VLAN},push_vlan:0x88a8"], ids=["vlan", "qinq"])
def test_linux_takes_large_segments_with_tags_and_gives_them_back(network, tmp_path, tags):
    one, pops = network.add_host(1), "pop_vlan," * tags.count("push")
    network.switch.run("ip", "link", "add", "out", "mtu", "1600", "type", "veth", "peer", "back", "mtu", "1600")
    (tmp_path / "flows.txt").write_text(
        f"in_port=1,actions={tags},3\nin_port=4,vlan_tci=0x1000/0x1000,actions={pops}2\nin_port=2,actions=1"
    )
    for interface in ("out", "back"):
        network.switch.run("ip", "link", "set", interface, "up")
    ports = (f"--port={port}" for port in ("1=port1", "2=tap:inside", "3=out", "4=back"))
    with daemon("run", tmp_path, *ports, "--buffers=8191", "--vlan-limit=2", prefix=network.switch.prefix):
        network.switch.run("ip", "address", "add", "10.0.0.2/24", "dev", "inside")
        network.switch.run("ip", "link", "set", "inside", "up")
        assert copies_a_file(one, network.switch, "10.0.0.2") and copies_a_file(network.switch, one, "10.0.0.1")
        for host, interface in ((network.switch, "inside"), (one, "eth0")):
            counts = [f"/sys/class/net/{interface}/statistics/rx_{each}" for each in ("bytes", "packets")]
            size, packets = map(int, host.run("cat", *counts).stdout.split())
            assert size / packets > 1514

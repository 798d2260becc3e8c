"""Linux interfaces as they come: link state, and jumbo TCP with offloads through stages and later passes."""

import time

import pytest

from p4vs._cache.cache import CacheSettings
from p4vs._switch.inbox import Inbox
from p4vs._switch.links import watching_links
from p4vs._switch.session import attached
from p4vs._targets.launch import find_target
from tests.support.command import daemon
from tests.support.hosts import copies_a_file
from tests.support.switch import translator_for

PORTS = ("--port=1=port1", "--port=2=port2", "--buffers=8191")


def test_each_change_of_a_link_reaches_the_controller_once(network, tmp_path):
    _, two = network.add_host(1), network.add_host(2)
    address, changes = f"unix:{tmp_path}/p4runtime", []
    with (
        daemon("datapath", f"--p4runtime={address}", *PORTS, prefix=network.switch.prefix),
        attached(
            find_target("dpdk"), address, lambda _: translator_for("actions=drop"), CacheSettings(), Inbox()
        ) as session,
        watching_links(
            controller := session.controller,
            lambda: changes.append([p.link_up for p in controller.runtime_statistics().ports]),
        ),
    ):
        for count, state in enumerate(("up", "down", "up"), 1):
            two.run("ip", "link", "set", "eth0", state)
            give_up = time.monotonic() + 60
            while len(changes) < count and time.monotonic() < give_up:
                controller.serve(0.1, time.monotonic)
    assert changes == [[True, True], [True, False], [True, True]]


@pytest.mark.parametrize("address", ["10.0.0.2", "fd00::2"])
def test_jumbo_tcp_crosses_a_meter_the_tracker_and_a_rewrite(network, tmp_path, address):
    one, two = network.add_host(1, 9000), network.add_host(2, 9000)
    (tmp_path / "meters.txt").write_text("meter=1 kbps bands=type=drop rate=100000000\n")
    (tmp_path / "flows.txt").write_text(
        "tcp,actions=meter:1,ct(commit,table=1)\ntcp6,actions=meter:1,ct(commit,table=1)\npriority=0,actions=all\n"
        "table=1,ip,ct_state=+trk-inv,actions=dec_ttl,all\ntable=1,ipv6,ct_state=+trk-inv,actions=dec_ttl,all\n"
    )
    with daemon("run", tmp_path, *PORTS, prefix=network.switch.prefix):
        assert one.pings(address, "-s8900", "-Mdo")
        assert copies_a_file(one, two, address)

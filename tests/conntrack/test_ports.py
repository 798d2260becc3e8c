"""A connection knows the port on which it was committed, and the one that answers."""

import pytest

from p4vs._conntrack.table import Selection
from tests.conntrack.support import SHOW, V4, cut, tracking, udp

TWICE = SHOW + (
    "ip,actions=output:3,ct(zone=1,nat,table=1)\n"
    "table=1,ip,ct_state=+new,actions=ct(commit,zone=1,nat(src=192.0.2.1),table=2)\n"
    "table=1,ip,ct_state=+est,actions=goto_table:2\n"
    "table=2,ip,actions=ct(zone=1,table=9)\n"
)


def ports(tracker):
    listed = tracker.switch.player.controller.connections.connections(Selection())
    return {each.original.src_port: each.ports for each in listed}


@pytest.mark.parametrize("budget", [0, 1000], ids=["by packet-out", "compiled ahead"])
def test_each_direction_has_its_port(budget):
    with tracking(TWICE, compile_budget=budget) as tracker:
        tracker.send((1, udp(V4.client, V4.server, 1)), (1, udp(V4.client, V4.server, 2)))
        tracker.send(*((2, part) for part in cut(udp(V4.other_client, V4.server, 3), 8)))
        assert ports(tracker) == {1: (1, 1), 2: (1, 1), 3: (2, 2)}
        tracker.send((2, udp(V4.server, V4.public, 53, 1)), (1, udp(V4.client, V4.server, 1)))
        assert ports(tracker) == {1: (1, 2), 2: (1, 1), 3: (2, 2)}

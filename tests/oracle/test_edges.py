"""Cases that the random pipelines once showed to be wrong, or that they cannot reach."""

import pytest

from tests.oracle.case import Arrival, Case
from tests.oracle.generator.fields import HEADER_FIELDS
from tests.oracle.generator.packets import Packet

USUAL = {name: field.pool[-1] for name, field in HEADER_FIELDS.items()} | {"nw_ttl": 64, "tcp_flags": 0x10}
FIN = 0x11


def arrival(kind="tcp", second=0, port=1, **values):
    return Arrival(second, port, Packet(port, kind, USUAL | values).frame())


def case(rules, *arrivals):
    return Case(rules.splitlines(), arrivals or [arrival()])


CASES = {
    "learn leaves out a match on part of a field that takes no mask": case(
        "ip,actions=learn(table=10,eth_type=0x800,nw_ecn[],output:in_port[]),resubmit(,10)",
        arrival(nw_ecn=1),
        arrival(port=2, nw_ecn=2),
    ),
    "a label after a clone's label has its own type": case(
        "actions=clone(push_mpls:0x8847,output:2),push_mpls:0x8848,output:3"
    ),
    "a pop names the type even when it undoes a push": case(
        "actions=push_mpls:0x8847,output:2,pop_mpls:0x0800,output:3", arrival("udp6")
    ),
    "a packet is still new to a second ct after it commits its connection": case(
        "ip,actions=ct(commit,table=2),ct(table=1)\ntable=1,ct_state=+new,actions=2\ntable=1,ct_state=+est,actions=3"
    ),
    "an invalid packet is still translated after a second ct with nat": case(
        "ip,actions=ct(nat),ct(commit,nat(dst=10.9.9.9),table=1)\ntable=1,ct_state=+dnat,actions=2",
        arrival(tcp_flags=0x02),
        arrival(tcp_flags=0x00),
    ),
    "a learned rule's hard timeout after a FIN runs from when it was learned": case(
        "in_port=2,actions=learn(table=10,fin_hard_timeout=10,output:in_port[])\nin_port=1,actions=resubmit(,10)",
        arrival(),
        arrival(second=20, port=2),
        arrival(second=20, tcp_flags=FIN),
        arrival(second=28),
        arrival(second=32),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_same_frames(assert_same_frames, peer, name):
    assert any(peer.run(CASES[name]))
    assert_same_frames(CASES[name])

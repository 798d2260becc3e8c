"""Two random pipelines, joined by a patch at their port 5, send the frames that they send in Open vSwitch."""

import os
from copy import copy
from dataclasses import dataclass, replace

import pytest

from tests.bridges.fabrics import fabric_of, label
from tests.oracle.case import LOCAL, METERS, TLV_MAP, Case
from tests.oracle.generator.pipelines import random_case
from tests.oracle.real_switch import Replayer
from tests.support.ovs import port_name, running_ovs

PATCH, BRIDGES = 5, (1, 2)
PORTS = (1, 2, 3, 4, LOCAL)
# Between two pipelines, these would meet in ways that the generator keeps off within one.
WITHOUT = ("action_set", "check_pkt_larger", "controller", "damage", "loops", "mpls", "nat", "openflow10", "time")
_BACK_THROUGH_THE_PATCH = ("in_port", "IN_PORT")  # which could go to and fro for ever


@dataclass(frozen=True)
class Pair:
    cases: tuple[Case, Case]

    @property
    def rules(self):
        return [rule for case in self.cases for rule in case.rules]

    @property
    def arrivals(self):
        both = zip(*(case.arrivals for case in self.cases), strict=False)
        numbered = ((bridge, each) for pair in both for bridge, each in zip(BRIDGES, pair, strict=True))
        return [each._replace(second=0, port=label(at, each.port)) for at, each in numbered if each.port != PATCH]

    def translator(self):
        return fabric_of(*(case.pipeline() for case in self.cases), patches=[((1, PATCH), (2, PATCH))])


def random_pair(seed):
    first, second = (random_case(seed * 2 + at, WITHOUT) for at in (0, 1))
    no_way_back = [
        [each for each in lines if not any(word in each.partition("actions=")[2] for word in _BACK_THROUGH_THE_PATCH)]
        for lines in (second.rules, second.groups)
    ]
    if no_way_back[1] != list(second.groups):
        return random_pair(seed + 10**6)
    second = replace(second, rules=no_way_back[0])
    return Pair(tuple(replace(case, port_options=(), vlan_limit=2) for case in (first, second)))


class TwoBridges:
    def __init__(self, ovs):
        self._ovs, self._bridges = ovs, [copy(ovs) for _ in BRIDGES]
        for number, bridge in zip(BRIDGES, self._bridges, strict=True):
            name, bridge.socket = port_name(label(number, LOCAL)), ovs.socket.with_stem(port_name(label(number, LOCAL)))
            setup = f"del-port {name} -- add-br {name} -- set bridge {name} datapath_type=dummy fail_mode=secure"
            setup += f" -- set interface {name} options:tx_pcap={ovs.socket.parent}/{label(number, LOCAL)}.pcap"
            for port in PORTS[:-1]:
                own = port_name(label(number, port))
                setup += f" -- del-port {own} -- add-port {name} {own} -- set interface {own} type=dummy"
                setup += f" ofport_request={port} options:tx_pcap={ovs.socket.parent}/{label(number, port)}.pcap"
            setup += f" -- add-port {name} patch{number} -- set interface patch{number} type=patch"
            ovs.vsctl(*f"{setup} options:peer=patch{3 - number} ofport_request={PATCH}".split())
            for meter in METERS:
                bridge.ofctl("add-meter", meter)
            bridge.ofctl("add-tlv-map", ",".join(TLV_MAP))
        ovs.vsctl("set", "Open_vSwitch", ".", "other_config:vlan-limit=2")
        ovs.call("time/stop")

    def run(self, pair):
        for bridge, case in zip(self._bridges, pair.cases, strict=True):
            for table in (10, 11):  # it aborts if one command deletes both a learned rule and its teacher
                bridge.ofctl("del-flows", f"table={table}")
            bridge.load("\n".join(case.rules), groups="\n".join(case.groups))
        self._ovs.call("fdb/flush")
        self._ovs.call("dpctl/flush-conntrack")
        return [self._ovs.forward([(port, frame)]) for _, port, frame in pair.arrivals]


@pytest.fixture(scope="module")
def peer():
    with running_ovs([label(bridge, port) for bridge in BRIDGES for port in PORTS]) as ovs:
        yield TwoBridges(ovs)


@pytest.fixture(scope="module", params=[0, 1000], ids=["learned", "compiled"])
def ours(request):
    with Replayer(compile_budget=request.param, empty=Pair((Case((), ()), Case((), ())))) as replayer:
        yield replayer


def in_any_order(sent):
    """A flooded copy can come back through the patch, and each switch floods in an order of its own."""
    return {port: sorted(frames) for port, frames in sent.items()}


@pytest.mark.parametrize("seed", range(int(os.environ.get("P4VS_PATCHED_SEEDS", "10"))))
def test_random_pipelines_across_a_patch(peer, ours, seed):
    pair = random_pair(seed)
    for index, (expected, sent) in enumerate(zip(peer.run(pair), ours.run(pair), strict=True)):
        assert in_any_order(sent) == in_any_order(expected), f"frame {index}, into {pair.arrivals[index].port}"

"""LACP, BFD and bonds on a simulated clock. Scapy is the independent reader and writer of frames."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from random import Random

import pytest
from scapy.contrib.bfd import BFD
from scapy.contrib.lacp import LACP, MarkerProtocol, SlowProtocol
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from fuzz import links as fuzzer
from p4vs._links import bfd_frames, lacp_frames
from p4vs._links.bfd_frames import State
from p4vs._links.bond import Bond, Negotiation
from p4vs._links.ports import InterfaceSettings, LinkedPort, PortSettings
from p4vs._links.settings import BfdSettings, BondMode, BondSettings, LacpLinkSettings, LacpSettings, Options
from p4vs._links.text import bfd_status

TCP_BOND = BondSettings(BondMode.BALANCE_TCP)
QUICK = BfdSettings(min_rx=100_000)


def port_of(count=1, bond=None, lacp=None, bfd=None):
    interfaces = (InterfaceSettings(n, f"eth{n}", n, LacpLinkSettings(n), bfd) for n in range(1, count + 1))
    return PortSettings("port", tuple(interfaces), bond, lacp)


class Network:
    """Each port runs only when it hears something or says that it is due."""

    def __init__(self, *settings, seed=0):
        self.rng, self.now, self.sent = Random(seed), 0.0, []
        self.ports = [LinkedPort(self.rng) for _ in settings]
        self.cables, self.mute, self.loss = {}, set(), 0
        for side, each in enumerate(settings):
            self.configure(side, each)
        if len(settings) == 2:
            for number in self.ports[0].interfaces:
                self.join((0, number), (1, number))

    def configure(self, side, settings):
        self.ports[side].configure(settings, frozenset(), self.now)

    def join(self, one, other):
        self.cables |= {one: other, other: one}

    def run(self, seconds):
        end, woken = self.now + seconds, set(range(len(self.ports)))
        while True:
            while woken:
                side = woken.pop()
                for number, frame, _ in self.ports[side].advance(frozenset(), self.now):
                    self.sent.append((self.now, side, number, frame))
                    if (side, number) in self.cables.keys() - self.mute and self.rng.random() >= self.loss:
                        far, at = self.cables[side, number]
                        is_lacp = frame[12:14] == b"\x88\x09"
                        (self.ports[far].hear_lacp if is_lacp else self.ports[far].hear_bfd)(at, frame, self.now)
                        woken.add(far)
                assert side in woken or self.ports[side].next_due() > self.now
            self.now = min(end, *(port.next_due() for port in self.ports))
            woken = {side for side, port in enumerate(self.ports) if port.next_due() <= self.now}
            if not woken:
                return

    def gaps(self, side, since, number=1):
        times = [time for time, *place, _ in self.sent if place == [side, number] and time > since]
        return [later - earlier for earlier, later in pairwise(times)]

    @property
    def dead(self):
        return [set(port.dead) for port in self.ports]

    def status(self, side):
        return bfd_status(self.ports[side].sessions[1])


def lacp_pair(first=(), second=(), count=2, seed=0):
    ends = (LacpSettings(system, **dict(more)) for system, more in ((1, first), (2, second)))
    return Network(*(port_of(count, replace(TCP_BOND, falls_back=e.falls_back), e) for e in ends), seed=seed)


def test_scapy_reads_our_frames():
    network = Network(*[port_of(1, None, LacpSettings(n, 7, is_fast=True), BfdSettings(multiplier=5)) for n in (1, 2)])
    network.run(5)
    packets = [Ether(frame) for _, side, _, frame in network.sent if side == 0]
    lacp, bfd = ([each for each in packets if layer in each][-1] for layer in (LACP, BFD))
    assert (lacp.dst, len(lacp), lacp.actor_system_priority, lacp.actor_state) == ("01:80:c2:00:00:02", 124, 7, 0x3B)
    assert (lacp.actor_system, lacp.partner_system) == ("00:00:00:00:00:01", "00:00:00:00:00:02")
    assert (bfd.dst, bfd[IP].src, bfd[IP].dst, bfd.ttl) == ("00:23:20:00:00:01", "169.254.1.1", "169.254.1.0", 255)
    assert (bfd.sta, bfd.detect_mult, bfd.min_tx_interval, bfd.min_rx_interval) == (3, 5, 100_000, 1_000_000)
    assert bfd.your_discriminator == network.ports[1].sessions[1].discriminator and bfd.sport >= 49152


def test_a_marker_is_answered():
    port = Network(port_of(1, None, LacpSettings(1, is_active=False))).ports[0]
    request = MarkerProtocol(marker_type=1, requester_port=7, requester_transaction_id=99)
    port.hear_lacp(1, bytes(Ether() / SlowProtocol() / request), 0)
    [(_, frame, _)] = port.advance(frozenset(), 0)
    response = Ether(frame)
    assert (response.marker_type, response.requester_port, response.requester_transaction_id) == (2, 7, 99)
    assert lacp_frames.decode(frame) is None


@pytest.mark.parametrize(
    "fault",
    [{"ttl": 254}, {"version": 2}, {"len": 23}, {"len": 25}, {"detect_mult": 0}, {"my_discriminator": 0}]
    + [{"flags": flag} for flag in "MA"]
    + [{"sta": 3, "your_discriminator": 0}],
    ids=str,
)
def test_what_bfd_discards(fault):
    def frame(ttl=255, **fields):
        control = BFD(**{"sta": 1, "flags": 0, "len": 24, "my_discriminator": 1} | fields)
        return bytes(Ether(dst="2:0:0:0:0:1") / IP(ttl=ttl) / UDP(dport=3784) / control)

    assert bfd_frames.decode(frame()) and not bfd_frames.decode(frame(**fault))


def test_damaged_frames():
    rng = Random(1)
    for _ in range(600):
        clean = rng.choice(fuzzer.SEEDS)
        data = bytearray(clean[: rng.choice((len(clean), len(clean), rng.randrange(1, len(clean))))])
        for _ in range(rng.randrange(4)):
            data[rng.randrange(len(data))] = rng.choice((0, 1, 255, rng.getrandbits(8)))
        fuzzer.check(bytes(data))


def test_a_bad_value_is_named_and_the_default_stands():
    complaints = []
    values = {"enable": "true", "mult": "0", "min_rx": "300", "bfd_src_ip": "x", "oam": "yes"}
    assert BfdSettings.of(Options("bfd", values, complaints.append)) == BfdSettings(min_rx=300_000)
    assert sorted(each.split(": ")[0] for each in complaints) == ["bfd:bfd_src_ip", "bfd:mult", "bfd:oam"]


def test_each_end_sends_at_the_rate_that_the_other_asks_for():
    network = lacp_pair({"is_fast": True}, {"is_active": False})
    network.run(200)
    assert network.dead == [set(), set()]
    assert set(network.gaps(0, 5)) == {30} and set(network.gaps(1, 5)) == {1}


def test_two_passive_ends_say_nothing():
    network = lacp_pair({"is_active": False}, {"is_active": False, "falls_back": True})
    network.run(100)
    assert not network.sent and network.dead == [{1, 2}, set()]
    assert [port.bond.shares for port in network.ports] == [[None], [1]]


@pytest.mark.parametrize(("is_fast", "timeout"), [(True, 3), (False, 90)])
def test_a_link_that_works_one_way_is_given_up_by_both(is_fast, timeout):
    network = lacp_pair({"is_fast": is_fast}, {"is_fast": is_fast})
    network.run(60.5)
    network.mute = {(1, 2)}
    network.run(timeout * 2 / 3)
    assert network.dead == [set(), set()]
    network.run(timeout / 3)
    assert network.dead[0] == {2} and set(network.ports[0].bond.shares) == {1}
    network.run(3)
    assert network.dead == [{2}, {2}]
    network.mute = set()
    network.run(30)
    assert network.dead == [set(), set()] and Counter(network.ports[0].bond.shares) == {1: 16, 2: 16}


def test_only_links_to_one_partner_are_attached_and_none_to_ourselves():
    network = Network(port_of(5, TCP_BOND, LacpSettings(1)), *(port_of(2, TCP_BOND, LacpSettings(n)) for n in (2, 3)))
    for one, other in (((0, 1), (1, 1)), ((0, 2), (1, 2)), ((0, 4), (0, 5))):
        network.join(one, other)
    network.run(5)
    network.join((0, 3), (2, 1))
    network.run(100)
    assert network.dead == [{3, 4, 5}, set(), {1, 2}]
    network.mute = {(1, 1), (1, 2)}
    network.run(100)
    assert network.dead == [{1, 2, 4, 5}, {1, 2}, {2}]


@pytest.mark.parametrize("seed", range(10))
def test_lacp_recovers_from_any_history_and_never_floods(seed):
    network = lacp_pair(count=3, seed=seed)
    rng = network.rng
    for _ in range(20):
        side, network.loss = rng.randrange(2), rng.choice((0, 0.5, 1))
        lacp = LacpSettings(side + 1, rng.randint(1, 3), not side or rng.random() < 0.5, rng.random() < 0.5)
        network.configure(side, port_of(3, TCP_BOND, replace(lacp, falls_back=rng.random() < 0.5)))
        network.run(rng.choice((0.01, 1, 5, 40)))
    network.loss = 0
    network.run(31)
    assert network.dead == [set(), set()] and all(port.lacp.is_negotiated for port in network.ports)
    gaps = network.gaps(0, -1)
    assert all(sum(gaps[at : at + 3]) > 0.999 for at in range(len(gaps) - 2))


def test_bfd_comes_up_and_goes_down_in_its_detection_time():
    network = Network(port_of(bfd=QUICK), port_of(bfd=replace(QUICK, min_rx=200_000, multiplier=5)))
    network.run(10)
    assert (
        all(0.15 <= gap <= 0.2 for gap in network.gaps(0, 1)) and len({round(gap, 3) for gap in network.gaps(0, 1)}) > 1
    )
    network.mute = {(1, 1)}
    network.run(network.ports[1].sessions[1].sent_at + 0.499 - network.now)
    assert network.dead == [set(), set()]
    network.run(0.002)
    assert network.dead == [{1}, {1}]
    assert [network.status(side)["diagnostic"] for side in (0, 1)] == [
        "Control Detection Time Expired",
        "Neighbor Signaled Session Down",
    ]
    network.run(10)
    assert all(gap >= 0.75 for gap in network.gaps(0, 11))
    network.mute = set()
    network.run(1)
    assert network.dead == [set(), set()] and network.status(0)["flap_count"] == "3"


@pytest.mark.parametrize("seed", range(10))
def test_no_change_of_intervals_takes_a_session_down(seed):
    network = Network(port_of(bfd=QUICK), port_of(bfd=QUICK), seed=seed)
    rng = network.rng
    for _ in range(40):
        network.run(rng.choice((0.001, 0.1, 3)))
        min_tx, min_rx = (rng.choice((20, 100, 2500)) * 1000 for _ in range(2))
        network.configure(rng.randrange(2), port_of(bfd=BfdSettings(min_tx, min_rx, multiplier=rng.randint(2, 4))))
    network.run(10)
    ours, theirs = (port.sessions[1] for port in network.ports)
    assert (ours.flaps, theirs.flaps, ours.flags) == (1, 1, 0)
    assert ours.tx_interval == theirs.rx_interval == max(ours.settings.min_tx, theirs.settings.min_rx) / 1e6


def test_a_path_that_is_down_stops_the_far_end_forwarding():
    network = Network(port_of(bfd=replace(QUICK, path_is_down=True)), port_of(bfd=QUICK))
    for network.loss in (0, 1, 0):  # an earlier failure's diagnostic must not hide it
        network.run(2)
    assert network.dead == [set(), {1}] and network.status(1)["state"] == "up"
    network.configure(0, port_of(bfd=QUICK))
    network.run(0)
    assert network.dead == [set(), set()]


def test_traffic_stands_in_for_bfd_for_a_hundred_intervals():
    network = Network(port_of(bfd=replace(QUICK, forwarding_if_rx=True)), port_of(bfd=QUICK))
    network.run(2)
    network.mute, session, forwarding = {(1, 1)}, network.ports[0].sessions[1], []
    for _ in range(11):
        session.note_traffic(network.now)
        network.run(1)
        forwarding.append(session.is_forwarding)
    assert forwarding == [True] * 9 + [False] * 2 and session.state == State.DOWN


def test_an_idle_link_decays():
    network = Network(port_of(bfd=replace(QUICK, decay_min_rx=3_000_000)), port_of(bfd=QUICK))
    network.run(4)
    assert network.ports[1].sessions[1].tx_interval == 3
    network.ports[0].sessions[1].note_traffic(network.now)
    network.run(2.9)
    assert network.ports[1].sessions[1].tx_interval == 0.1 and network.status(0)["flap_count"] == "1"


def bond_of(settings, count):
    bond = Bond(settings)
    bond.configure(settings, {number: f"eth{number}" for number in range(1, count + 1)})
    bond.update(dict.fromkeys(bond.members, True), Negotiation.OFF, 0)
    return bond


def test_delays_and_the_primary():
    bond = bond_of(BondSettings(updelay=5, downdelay=1, primary="eth2"), 2)
    story = [(0, "12", 2), (10, "1", 2), (10.5, "12", 2), (20, "1", 2), (21, "1", 1), (30, "12", 1), (35, "12", 2)]
    story += [(40, "", 2), (41, "", None), (42, "1", 1)]  # the first to come back does not wait
    for now, up, active in story:
        bond.update({number: str(number) in up for number in (1, 2)}, Negotiation.OFF, now)
        assert bond.shares == [active], now


@pytest.mark.parametrize("seed", range(5))
def test_shares_stay_even_and_move_only_as_they_must(seed):
    rng, bond = Random(seed), bond_of(BondSettings(BondMode.BALANCE_SLB), 5)
    up = dict.fromkeys(bond.members, True)
    for now in range(40):
        before, member = list(bond.shares), rng.randint(1, 5)
        up[member] = not up[member] or sum(up.values()) == 1
        bond.take_moved()
        bond.update(up, Negotiation.OFF, now)
        held = Counter(bond.shares)
        assert set(held) == {number for number in up if up[number]} and max(held.values()) - min(held.values()) <= 1
        moved = {share for share, holder in enumerate(before) if holder != bond.shares[share]}
        assert moved == bond.take_moved() and all(member in (before[share], bond.shares[share]) for share in moved)


def test_rebalancing_evens_the_load_and_then_rests():
    bond = bond_of(BondSettings(BondMode.BALANCE_SLB), 2)
    busy = [share for share, holder in enumerate(bond.shares) if holder == 1][:4]
    bond.take_moved()
    for now, size, moves in ((10, 1000, 0), (20, 10**8, 2), (30, 10**8, 0)):
        bond.rebalance([size * (share in busy) for share in range(256)], now)
        assert len(bond.take_moved()) == moves
    assert Counter(bond.shares[share] for share in busy) == {1: 2, 2: 2}

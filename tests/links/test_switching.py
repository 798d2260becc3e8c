"""Mirrors and bonds in translation: frame for frame against Open vSwitch, and what their changes revalidate."""

from random import Random

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Dot1Q, Ether

from p4vs._ahead.search import Search
from p4vs._flow.frame import extract
from p4vs._learning import lessons
from p4vs._links.announcing import announcements
from p4vs._links.bond import Bond, Negotiation
from p4vs._links.settings import BondMode, BondSettings
from p4vs._megaflows.offline import OfflineCache
from p4vs._rules.load import parse_packet, parse_pipeline
from p4vs._translation.drops import Why
from p4vs._translation.editing import Edit
from p4vs._translation.links import BfdFilter, Links, Mirror
from p4vs._translation.translator import Translator
from tests.core.test_compiled import winner
from tests.oracle.controller_alone import Switch
from tests.support.ovs import running_ovs

PORTS, MEMBERS = (1, 2, 3, 4, 5), (4, 5)
PLAIN_PORTS = "".join(f"{number} p{number} dummy\n" for number in PORTS)
VLAN_SETTINGS = ("", "", "tag=10", "tag=20", "trunks=10,30", "tag=10 vlan_mode=native-untagged")
VLAN_SETTINGS += ("tag=20 vlan_mode=native-tagged",)
ACTIONS = ("normal", "drop", "flood", "2,3", "in_port", "mod_nw_tos:32,1,mod_nw_tos:64,5", "mod_vlan_vid:20,normal")
ACTIONS += ("1,mod_nw_tos:16,debug_recirc,2,3", "clone(mod_nw_tos:8,3),2")
MACS = [f"02:00:00:00:00:0{number}" for number in range(1, 6)]
BROADCAST = "ff:ff:ff:ff:ff:ff"


def bond_of(mode, up=MEMBERS, bond=None, negotiation=Negotiation.OFF):
    bond = bond or Bond(BondSettings(mode))
    bond.configure(BondSettings(mode), {number: f"p{number}" for number in MEMBERS})
    bond.update({number: number in up for number in MEMBERS}, negotiation, 0)
    return bond


def with_bond(bond, **more):
    return Links(dict.fromkeys(MEMBERS, bond.view()), **more)


def set_links(translator, links):
    edit = Edit(translator, 0)
    edit.set_links(links)
    return edit.finish()


def translator_of(rules, links, ports=PLAIN_PORTS):
    translator = Translator(parse_pipeline(rules, ports))
    set_links(translator, links)
    return translator


def random_frame(rng):
    source = rng.choice(MACS)
    frame = Ether(src=source, dst=rng.choice((*MACS, BROADCAST, BROADCAST, "01:80:c2:00:00:0e")))
    if rng.random() < 0.4:
        frame /= Dot1Q(vlan=rng.choice((0, 10, 20, 30)), prio=rng.choice((0, 5)))
    if rng.random() < 0.25:
        return bytes(
            frame / ARP(op=rng.randint(1, 2), hwsrc=source, psrc="10.0.0.1", pdst=f"10.0.0.{rng.randint(1, 2)}")
        )
    return bytes(frame / IP(src="10.0.0.1", dst="10.0.0.2") / UDP(sport=9, dport=rng.randrange(16)) / bytes(40))


def random_mirrors(rng):
    """The first chance makes the copy, and Open vSwitch orders mirrors and floods by hash. So none has two at once."""

    def with_members(ports):
        return frozenset((*ports, *MEMBERS) if 4 in ports else ports)

    outputs = rng.sample([(2, 0), (3, 0), (4, 0), (None, 10), (None, 30)], rng.choice((0, 1, 1, 1, 2)))
    sources = rng.sample(PORTS[:4], rng.randint(0, 4))
    for index, output in enumerate(outputs):
        destinations = rng.sample(PORTS[:4], 1) if len(outputs) == 1 else ()
        selected = map(with_members, (sources[index :: len(outputs)], destinations))
        vlans = frozenset(rng.sample((0, 10, 20), rng.choice((0, 0, 1, 2))))
        yield Mirror(f"m{index}", *selected, vlans, *output, rng.choice((0, 40)))


def configure(ovs, settings, mode, links):
    words = ["clear bridge br0 mirrors flood_vlans", f"set port p4 bond_mode={mode}"]
    words += [f"set bridge br0 flood_vlans={vlan}" for vlan in links.flood_vlans]
    for number, setting in zip(PORTS[:4], settings, strict=False):
        words += [f"clear port p{number} tag trunks vlan_mode", f"--id=@{number} get port p{number}"]
        words += [f"set port p{number} {setting}"] if setting else []
    for key, sources, destinations, vlans, port, vlan, snap_length in links.mirrors:
        selected = (",".join(f"@{n}" for n in ports - {5}) for ports in (sources, destinations))
        columns = "select_src_port=[{}] select_dst_port=[{}]".format(*selected)
        columns += f" select_vlan=[{','.join(map(str, vlans))}] snaplen={snap_length or '[]'}"
        columns += f" output_port=@{port}" if port else f" output_vlan={vlan}"
        words += [f"--id=@{key} create mirror name={key} {columns}", f"add bridge br0 mirrors @{key}"]
    ovs.vsctl(*" -- ".join(words).split())
    ovs.call("bond/set-active-member", "p4", "p4")
    ovs.call("fdb/flush")
    ovs.forward([])


def merged(sent):
    """The two switches deal the shares out differently, and flood in different orders."""
    members = [frame for number in MEMBERS for frame in sent.get(number, ())]
    return {port: sorted(frames) for port, frames in (sent | {4: members, 5: []}).items() if frames}


@pytest.fixture(scope="module")
def ovs():
    with running_ovs(PORTS) as bridge:
        bonding = "--id=@i get interface p5 -- --id=@p get port p5 -- add port p4 interfaces @i"
        bridge.vsctl(*f"{bonding} -- remove bridge br0 ports @p".split())
        bridge.call("time/stop")
        yield bridge


@pytest.mark.parametrize("seed", range(20))
def test_frames_are_those_of_open_vswitch(ovs, seed):
    rng = Random(seed)
    settings, mode = rng.choices(VLAN_SETTINGS, k=4), rng.choice((BondMode.ACTIVE_BACKUP, BondMode.BALANCE_SLB))
    flood_vlans = frozenset([10] * (mode == BondMode.ACTIVE_BACKUP and rng.random() < 0.3))
    links = with_bond(bond_of(mode), mirrors=tuple(random_mirrors(rng)), flood_vlans=flood_vlans)
    rules = "".join(f"udp,tp_dst={at},actions={actions}\n" for at, actions in enumerate(ACTIONS))
    rules += "priority=0,actions=normal"
    ports = "".join(f"{n} p{n} dummy {setting}\n" for n, setting in zip(PORTS, (*settings, settings[-1]), strict=True))
    configure(ovs, settings, mode, links)
    ovs.load(rules, "OpenFlow10")
    ours = Switch(translator_of(rules, links, ports), 0)
    for _ in range(80):
        in_port, frame = rng.choice(PORTS), random_frame(rng)
        theirs, sent = ovs.forward([(in_port, frame)]), ours.forward(0, in_port, frame)
        print(in_port, frame[:24].hex(" "), "went to", list(theirs))
        assert merged(sent) == merged(theirs), f"{ports}{links.mirrors}"
        assert mode == BondMode.BALANCE_SLB or sent.keys() == theirs.keys()


def test_a_destination_gets_one_copy_and_a_mirrored_drop_keeps_its_name():
    everywhere = frozenset(PORTS)
    mirrors = Mirror("in", everywhere, frozenset(), port=3), Mirror("out", frozenset(), everywhere, port=3)
    translator = translator_of("udp,actions=2,ct(table=1)\ntable=1,actions=4", Links(mirrors=mirrors))
    first, second = OfflineCache(translator).receive(parse_packet("in_port=1,udp", translator.pipeline))
    assert [[copy.port for copy in each.translation.replicas][:2] for each in (first, second)] == [[3, 2], [4]]
    assert (first.translation.buckets, first.translation.drop) == ((lessons.mirror("in"),), None)
    dropped = translator.translate(parse_packet("in_port=1,tcp", translator.pipeline))
    assert ([copy.port for copy in dropped.replicas], dropped.drop.why) == ([3], Why.TABLE_MISS)


def udp(source, destination=BROADCAST, **ports):
    return bytes(Ether(src=source, dst=destination) / IP(src="10.0.0.1", dst="10.0.0.2") / UDP(**ports))


@pytest.mark.parametrize("mode", list(BondMode))
def test_a_failover_touches_only_what_it_makes_wrong(mode):
    negotiation = Negotiation.NEGOTIATED if mode == BondMode.BALANCE_TCP else Negotiation.OFF
    bond, sources = bond_of(mode, negotiation=negotiation), [f"02:00:00:00:01:{n:02x}" for n in range(40)]
    cache = OfflineCache(translator := translator_of("actions=normal", with_bond(bond)))
    traffic = [(4, udp(MACS[3])), (2, udp(MACS[1])), (5, udp(MACS[3], MACS[1]))]
    traffic += [(1, udp(each, MACS[n], sport=port)) for port, each in enumerate(sources) for n in (1, 3)]
    for in_port, frame in traffic:
        cache.receive(extract(frame, in_port), frame)
    change = set_links(translator, with_bond(bond_of(mode, (5,), bond, negotiation)))
    wrong = {each for each in cache if translator.translate(each.flow).replicas != each.translation.replicas}
    touched = cache.records.touched_by(change)
    assert len(wrong) > 10 and wrong <= touched and len(touched - wrong) <= 1
    told = [Ether(frame).src for _, frame, _ in announcements(translator, bond.view(), bond.take_moved())]
    assert sorted(told) == ([] if mode == BondMode.BALANCE_TCP else sorted((MACS[1], *sources)))


def test_connections_over_a_bond_share_its_megaflows():
    bond = bond_of(BondMode.BALANCE_TCP, negotiation=Negotiation.NEGOTIATED)
    cache = OfflineCache(translator_of("actions=normal", with_bond(bond, lacp=frozenset(MEMBERS))))
    for port in range(500):
        cache.receive(extract(frame := udp(MACS[0], MACS[1], sport=port), 1), frame)
    assert len(list(cache)) == 1 + len(bond.shares)


def test_a_lock_keeps_our_own_gratuitous_arp_from_moving_its_address():
    translator = translator_of("actions=normal", with_bond(bond_of(BondMode.BALANCE_SLB)))
    switch = Switch(translator, 0)
    frame = bytes(Ether(src=MACS[0], dst=BROADCAST) / ARP(hwsrc=MACS[0], psrc="10.0.0.1", pdst="10.0.0.1"))
    assert [bool(switch.forward(*arrival, frame)) for arrival in ((0, 1), (4, 4), (5, 4))] == [True, False, True]


PROTOCOLS = Links(lacp=frozenset({1}), bfd={1: BfdFilter(), 2: BfdFilter(address=0x0A000001)})


def test_protocol_frames_are_never_cached_nor_compiled():
    translator = translator_of("actions=3", PROTOCOLS)
    list((search := Search(translator, PORTS, 1000)).run())
    theirs = ("in_port=1,dl_type=0x8809", "in_port=1,udp,tp_dst=3784", "in_port=2,udp,tp_dst=3784,nw_dst=10.0.0.1")
    others = ("in_port=2,dl_type=0x8809", "in_port=1,tcp,tp_dst=3784", "in_port=2,udp,tp_dst=3784,nw_dst=10.0.0.2")
    flows = {text: parse_packet(text, translator.pipeline) for text in (*theirs, *others, "in_port=1,udp,tp_dst=53")}
    for text, flow in flows.items():
        translation, entry = translator.translate(flow), winner(search.entries, flow)
        assert translator.can_cache(translation) == bool(translation.replicas) == (text not in theirs)
        if text in theirs:
            assert not (entry and entry.translation)
        else:
            assert all((flow ^ flows[each]) & translation.mask for each in theirs)
    assert winner(search.entries, flows["in_port=1,udp,tp_dst=53"]).translation.replicas[0].port == 3


def test_bfd_does_not_cost_a_megaflow_for_each_udp_port():
    cache = OfflineCache(translator_of("actions=3", PROTOCOLS))
    for port in range(32768, 61000, 100):
        cache.receive(extract(udp(MACS[0], dport=port), 1))
    assert len(list(cache)) == 1

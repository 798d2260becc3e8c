"""Tunnels beside the rest of the cache: later passes, new rules, full tables and the controller's own actions."""

from ipaddress import ip_address

import pytest
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.layers.sctp import SCTP

from p4vs._cli.underlay import UnderlayOptions
from p4vs._flow.port_numbers import UNDERLAY
from p4vs._rules.load import parse_pipeline
from p4vs._translation.translator import Translator
from p4vs._underlay import sources
from tests.support.switch import switch_with
from tests.tunnels.support import OUR_MAC, OURS, PEER, PEER_MAC, geneve, inner, option, outer

SECOND_ADDRESS = "192.0.2.11"
NETWORK = UnderlayOptions([f"{OURS[4]}/24", f"{SECOND_ADDRESS}/24"], [], [f"{PEER[4]}={PEER_MAC}"], OUR_MAC).underlay()
WIRE = "in_port=1,actions=9\nin_port=9,actions=1"


def rules(text, tunnel="key=flow", option_class=1):
    ports = f"1 a dummy\n2 b dummy\n9 t geneve remote_ip={PEER[4]} {tunnel}"
    return Translator(parse_pipeline(text, ports, tlv_text=f"{{class={option_class},type=1,len=4}}->tun_metadata0"))


def arriving(vni, options=b"", frame=None):
    return UNDERLAY, bytes(outer() / geneve(vni, options) / (frame or inner()))


def marked(value, option_class=1):
    return option(option_class, 1, value.to_bytes(4))


@pytest.mark.parametrize("flow_limit", [1000, 0])
def test_a_later_pass_still_knows_the_tunnel(flow_limit):
    text = """
        in_port=9,ip,actions=ct(table=1)
        table=1,tun_id=5,tun_metadata0=1,actions=1
        table=1,tun_id=5,tun_metadata0=2,actions=2
    """
    with switch_with(rules(text), underlay=NETWORK, flow_limit=flow_limit) as switch:
        traffic = [arriving(vni, marked(value), inner(value)) for vni in (5, 6) for value in (1, 2, 3)]
        assert switch.forward(traffic * 2) == {1: [inner(1)] * 2, 2: [inner(2)] * 2}


def test_new_ports_and_options_take_effect_at_once():
    text = "in_port=1,actions=set_field:7->tun_metadata0,9\nin_port=9,tun_metadata0=7,actions=1"
    traffic = [(1, inner()), *(arriving(n, marked(7, n), inner(n)) for n in (1, 2))]
    with switch_with(rules(text, "key=1"), underlay=NETWORK) as switch:
        for n in (1, 2, 1):
            switch.cache.change_rules(rules(text, f"key={n}", option_class=n))
            sent = switch.forward(traffic)
            assert sent[1] == [inner(n)]
            assert [frame[42:] for frame in sent[UNDERLAY]] == [bytes(geneve(n, marked(7, n)).payload) + inner()]


def test_a_local_address_must_be_ours():
    with switch_with(rules(WIRE, f"local_ip={SECOND_ADDRESS}"), underlay=NETWORK) as switch:
        (frame,) = switch.forward([(1, inner()), arriving(0)])[UNDERLAY]
        assert frame[26:30] == ip_address(SECOND_ADDRESS).packed
        switch.cache.change_rules(rules(WIRE, "local_ip=192.0.2.99"))
        assert not switch.forward([(1, inner())])
        assert [switch.statistics()["drops"][reason] for reason in ("tunnel_no_port", "tunnel_no_route")] == [1, 1]


def test_sources_and_their_masks_are_bounded_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr(sources, "MOST_SOURCES", 20)
    traffic = [arriving(n, option(9, 9, bytes(n * 4)) + marked(n), inner(n)) for n in range(30)]
    with switch_with(rules("in_port=9,actions=move:tun_metadata0[0..7]->eth_dst[0..7],1"), underlay=NETWORK) as switch:
        assert [frame[5] for frame in switch.forward(traffic * 2)[1]] == [*range(30)] * 2
        table = switch.player.controller.messages.schema.table("tunnel_source")
        assert len(list(switch.client.read([table.exact_entry()]))) == 20


def test_what_the_controller_rewrites_still_leaves_by_the_tunnel():
    def sctp(port):
        return bytes(Ether(src=PEER_MAC, dst=OUR_MAC) / IP(src="10.0.0.1") / SCTP(sport=1, dport=port))

    text = "sctp,actions=set_field:99->sctp_dst,set_field:4->tun_id,9,1"
    with switch_with(rules(text), underlay=NETWORK) as switch:
        sent = switch.forward([(2, sctp(2)), arriving(3, frame=sctp(2))])
        assert [frame[42:] for frame in sent[UNDERLAY]] == [bytes(geneve(4).payload) + sctp(99)]
        assert (sent[1], switch.statistics()["run_by_controller"]) == ([sctp(99)] * 2, 2)

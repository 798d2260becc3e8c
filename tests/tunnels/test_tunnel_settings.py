"""Bad tunnel ports and underlay options are refused by name, and the limits hold."""

from ipaddress import ip_address

import pytest

from p4vs._cli.underlay import UnderlayOptions
from p4vs._drops.ledger import Ledger
from p4vs._errors import P4vsError
from p4vs._tunnels.arrivals import Receiver
from p4vs._tunnels.ports import TunnelPort
from p4vs._underlay import neighbours
from p4vs._underlay.host import Claim

MAC = bytes.fromhex("020000000002")


def port(text):
    kind, *options = text.split()
    return TunnelPort.of(kind, dict(option.split("=") for option in options))


def underlay(addresses=("192.0.2.1/24",), routes=(), fixed=(), mac=None):
    return UnderlayOptions(addresses, routes, fixed, mac).underlay()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vxlan key=5", "add remote_ip="),
        ("vxlan remote_ip=192.0.2", "remote_ip: '192.0.2' is not an IP address"),
        ("vxlan remote_ip=239.1.1.1", "not the address of one host"),
        ("gre remote_ip=192.0.2.2 local_ip=flow", "needs remote_ip=flow"),
        ("gre remote_ip=192.0.2.2 local_ip=2001:db8::1", "differ in IP version"),
        ("gre remote_ip=flow dst_port=1", "has no dst_port"),
        ("geneve remote_ip=flow dst_port=0", "dst_port: 0 is not a UDP port"),
        ("geneve remote_ip=flow tos=3", "tos: '3' has ECN bits"),
        ("geneve remote_ip=flow ttl=256", "ttl: '256' does not fit"),
        ("geneve remote_ip=flow csum=ture", "did you mean 'true'"),
        ("vxlan remote_ip=flow exts=gpb", "did you mean 'gbp'"),
    ],
)
def test_a_bad_port(text, message):
    with pytest.raises(P4vsError, match=message):
        port(text)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("vxlan remote_ip=flow ttl=9", "ports 1 and 2 would receive the same packets"),
        ("geneve remote_ip=flow dst_port=4789", "different headers on UDP port 4789"),
        ("vxlan remote_ip=192.0.2.2 exts=gbp", "different headers on UDP port 4789"),
        ("gre remote_ip=flow psk=secret", "port 2: an underlay cannot honour psk"),
    ],
)
def test_ports_that_an_underlay_cannot_serve(other, message):
    with pytest.raises(P4vsError, match=message):
        Receiver({1: port("vxlan remote_ip=flow"), 2: port(other)}, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"addresses": ["192.0.2.1"]}, "--underlay-ip: '192.0.2.1' needs a prefix length"),
        ({"addresses": ["192.0.2.1/33"]}, "0 to 32"),
        ({"addresses": [], "mac": "02:00:00:00:00:01"}, "has no address"),
        ({"mac": "01:00:5e:00:00:01"}, "--underlay-mac: .* not the MAC address of one host"),
        ({"routes": ["default"]}, "--underlay-route: 'default' lacks a part"),
        ({"routes": ["default=198.51.100.1"]}, "198.51.100.1 is not a neighbour"),
        ({"routes": ["10.0.0.1/8=192.0.2.2"]}, "is not a prefix"),
        ({"routes": ["::/0=192.0.2.2"]}, "differ in IP version"),
        ({"routes": ["default=192.0.2.2", "default=192.0.2.3"]}, "0.0.0.0/0 is given twice"),
        ({"fixed": ["192.0.2.1=02:00:00:00:00:02"]}, "--underlay-neighbour: 192.0.2.1 is not a neighbour"),
    ],
)
def test_a_bad_underlay(options, message):
    with pytest.raises(P4vsError, match=message):
        underlay(**options)


@pytest.mark.parametrize(
    ("remote", "path"),
    [
        ("192.0.2.9", ("192.0.2.1", "192.0.2.9")),
        ("10.1.2.3", ("203.0.113.1", "203.0.113.9")),
        ("10.2.0.1", ("192.0.2.1", "192.0.2.254")),
        ("2001:db8:9::1", ("2001:db8::1", "fe80::1")),
        ("192.0.2.1", None),
        ("198.51.100.1", None),
    ],
)
def test_the_longest_prefix_picks_the_next_hop_and_our_address(remote, path):
    routes = ["10.0.0.0/8=192.0.2.254", "10.1.0.0/16=203.0.113.9", "default=fe80::1"]
    routed = underlay(["192.0.2.1/24", "203.0.113.1/24", "2001:db8::1/64"], routes)
    assert routed.path_to(ip_address(remote)) == (path and tuple(map(ip_address, path)))


class Table(dict):
    def set_neighbour(self, address, mac, is_new):
        assert is_new == (address not in self)
        self[address] = mac

    delete_neighbour = dict.__delitem__


def test_neighbours_and_what_waits_for_them_are_bounded(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_NEIGHBOURS", 3)
    table, ledger = Table(), Ledger()
    cache = neighbours.Neighbours(underlay(), table, ledger)
    *talkers, wanted = (ip_address(f"192.0.2.{n}") for n in range(2, 8))
    for address in talkers:
        assert not list(cache.learn(Claim(address, MAC, to_us=True), now=0))
    assert list(table) == talkers[:3]

    assert sum(len(list(cache.send(bytes(1024), wanted, now=1))) for _ in range(300)) == 1
    assert len(list(cache.learn(Claim(wanted, MAC, to_us=True), now=1))) == 256
    assert (ledger.total("tunnel_no_neighbour"), list(table)) == (44, [*talkers[1:3], wanted])

    assert len(list(cache.tend(now=61))) == 3
    assert not list(cache.learn(Claim(wanted, MAC, to_us=True), now=61))
    assert len(list(cache.tend(now=900))) == 1 and list(table) == [wanted]

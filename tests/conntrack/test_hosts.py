"""Real Linux hosts, with their offloads on, behind a stateful firewall, SNAT and a load balancer."""

import hashlib
import random

import pytest

from tests.support.command import daemon, p4vs
from tests.support.hosts import copies_a_file

_NEIGHBOURS = "".join(
    f"priority=9,{kind},actions=all\n" for kind in ("arp", "icmp6,icmp_type=135", "icmp6,icmp_type=136")
)
_FIREWALL = _NEIGHBOURS + "".join(
    f"priority=1,{ip},actions=ct(zone=1,table=1)\n"
    f"table=1,{ip},in_port=1,ct_state=+trk+new,actions=ct(commit,zone=1),2\n"
    f"table=1,{ip},ct_state=+trk+est,actions=all\n"
    for ip in ("ip", "ipv6")
)
_SOURCE_NAT = """
priority=9,arp,actions=all
priority=1,in_port=1,ip,actions=ct(commit,nat(src=10.0.0.100:20000-20009)),2
priority=1,in_port=2,ip,actions=ct(nat,table=1)
table=1,ip,ct_state=+trk+est,actions=1
"""
_BALANCER = """
priority=9,arp,actions=all
priority=1,ip,actions=ct(nat,table=1)
table=1,tcp,nw_dst=10.0.0.100,tp_dst=5000,ct_state=+trk+new,actions=ct(commit,nat(dst=10.0.0.2-10.0.0.3),table=2)
table=1,ip,ct_state=+trk+est,actions=resubmit(,2)
table=2,ip,nw_dst=10.0.0.1,actions=1
table=2,ip,nw_dst=10.0.0.2,actions=2
table=2,ip,nw_dst=10.0.0.3,actions=3
"""
_CONNECT = """
import socket
try:
    print(socket.create_connection(({address!r}, 5000), timeout={seconds}).recv(99).decode())
except OSError as error:
    print(type(error).__name__)
"""
_GREET = """
import socket
with socket.create_server(("", 5000)) as server:
    print("listening", flush=True)
    while True:
        server.accept()[0].sendall(b"{name}")
"""
_ECHO = """
import socket
server = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
server.bind(("", 5000))
print("listening", flush=True)
while True:
    server.sendto(*server.recvfrom(65535))
"""
_ASK_ECHO = """
import random, socket
client = socket.socket(socket.AF_INET6 if ":" in {address!r} else socket.AF_INET, socket.SOCK_DGRAM)
client.settimeout(30)
data = random.randbytes(60000)
client.sendto(data, ({address!r}, 5000))
print(client.recv(65535) == data)
"""
_FTP_NAT = """
priority=9,arp,actions=all
priority=1,ip,actions=ct(nat,table=1)
table=1,in_port=1,tcp,tp_dst=21,ct_state=+trk+new,actions=ct(commit,alg=ftp,nat(src=10.0.0.100)),2
table=1,tcp,ct_state=+trk+new+rel,actions=ct(commit,nat),all
table=1,tcp,ct_state=+trk+est-inv,actions=all
"""
_FTP_SERVER = """
import logging
from pyftpdlib import authorizers, handlers, servers
logging.basicConfig(level=logging.ERROR)
handlers.FTPHandler.authorizer = authorizers.DummyAuthorizer()
handlers.FTPHandler.authorizer.add_anonymous({folder!r})
server = servers.FTPServer(("10.0.0.2", 21), handlers.FTPHandler)
print("listening", flush=True)
server.serve_forever()
"""
_FTP_CLIENT = """
import ftplib, hashlib
with ftplib.FTP("10.0.0.2", "anonymous", timeout=30) as client:
    for passive, extended in [(False, False), (True, False), (False, True), (True, True)]:
        client.set_pasv(passive)
        if extended:
            client.sendport = client.sendeprt
            client.makepasv = lambda: ftplib.parse229(client.sendcmd("EPSV"), client.sock.getpeername())
        digest = hashlib.sha256()
        client.retrbinary("RETR file", digest.update)
        print(digest.hexdigest())
"""
_SHARED_MAC = "02:00:00:00:00:64"


@pytest.fixture
def switch(network, tmp_path):
    def start(rules, ports=(1, 2)):
        (tmp_path / "flows.txt").write_text(rules)
        options = ["--buffers=8191", f"--unixctl={tmp_path}/control", *(f"--port={n}=port{n}" for n in ports)]
        network.enter_context(daemon("run", tmp_path, *options, prefix=network.switch.prefix))
        return lambda: p4vs("connections", f"--unixctl={tmp_path}/control").stdout

    return start


def connect(host, address, seconds=30):
    with host.python(_CONNECT.format(address=address, seconds=seconds)) as client:
        return client.stdout.read().strip()


def is_cut_off(host, address):
    """A closed port that could be reached would refuse."""
    return connect(host, address, seconds=1) == "TimeoutError"


def stands_for(host, address, neighbour):
    host.run("ip", "link", "set", "eth0", "address", _SHARED_MAC)
    neighbour.run("ip", "neighbour", "replace", address, "lladdr", _SHARED_MAC, "dev", "eth0")


def serve(network, host, code):
    server = network.enter_context(host.python(code))
    network.callback(server.kill)
    assert server.stdout.readline() == "listening\n"


def test_a_stateful_firewall(network, switch):
    one, two = network.add_host(1), network.add_host(2)
    switch(_FIREWALL)
    for prefix in ("10.0.0.", "fd00::"):
        assert copies_a_file(one, two, f"{prefix}2")
        assert is_cut_off(two, f"{prefix}1")


def test_source_nat(network, switch):
    one, two = network.add_host(1), network.add_host(2)
    stands_for(one, "10.0.0.100", two)
    connections = switch(_SOURCE_NAT)
    assert copies_a_file(one, two, "10.0.0.2") and one.pings("10.0.0.2")
    assert "reply=(src=10.0.0.2,dst=10.0.0.100,sport=5000,dport=2000" in connections()
    assert is_cut_off(two, "10.0.0.100") and is_cut_off(two, "10.0.0.1")


def test_a_load_balancer(network, switch):
    client, *servers = (network.add_host(number) for number in (1, 2, 3))
    for server in servers:
        stands_for(server, "10.0.0.100", client)
    switch(_BALANCER.replace("-10.0.0.3", ""), ports=(1, 2, 3))
    assert copies_a_file(client, servers[0], "10.0.0.100")
    assert is_cut_off(servers[0], "10.0.0.1") and is_cut_off(client, "10.0.0.2")


def test_a_load_balancer_uses_every_server(network, switch):
    client, *servers = (network.add_host(number) for number in (1, 2, 3))
    for name, server in zip(("two", "three"), servers, strict=True):
        stands_for(server, "10.0.0.100", client)
        serve(network, server, _GREET.format(name=name))
    switch(_BALANCER, ports=(1, 2, 3))
    answers = set()
    assert any(answers.add(connect(client, "10.0.0.100")) or answers == {"two", "three"} for _ in range(30))


@pytest.mark.parametrize("translated", [False, True], ids=["firewall", "snat"])
def test_fragments(network, switch, translated):
    one, two = network.add_host(1), network.add_host(2)
    stands_for(one, "10.0.0.100", two)
    serve(network, two, _ECHO)
    switch(_SOURCE_NAT if translated else _FIREWALL)
    for prefix in ["10.0.0."] if translated else ["10.0.0.", "fd00::"]:
        with one.python(_ASK_ECHO.format(address=f"{prefix}2")) as client:
            assert client.stdout.read() == "True\n"
        assert one.pings(f"{prefix}2", "-s65000") and not two.pings(f"{prefix}1", "-s3000")


def test_ftp_through_source_nat(network, switch, tmp_path):
    pytest.importorskip("pyftpdlib", reason="NOT TESTED WITH AN FTP SERVER: run scripts/setup --dev")
    one, two = network.add_host(1), network.add_host(2)
    stands_for(one, "10.0.0.100", two)
    (tmp_path / "file").write_bytes(data := random.Random(1).randbytes(1 << 20))
    serve(network, two, _FTP_SERVER.format(folder=str(tmp_path)))
    connections = switch(_FTP_NAT)
    with one.python(_FTP_CLIENT) as client:
        assert client.stdout.read().split() == [hashlib.sha256(data).hexdigest()] * 4
    assert connections().count("helper=ftp") == 1
    assert is_cut_off(one, "10.0.0.2") and is_cut_off(two, "10.0.0.100")

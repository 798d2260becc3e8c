"""Listening and connecting out, and peers that are slow, silent, or too fast."""

import shutil
import socket
import ssl
import struct
import subprocess
import threading
from collections import Counter
from contextlib import suppress
from unittest.mock import patch

import pytest

from p4vs._errors import P4vsError
from p4vs._openflow import connection, doors
from p4vs._openflow.endpoints import Dialer, Listener
from p4vs._openflow.transactions import Transaction
from p4vs._rules.load import parse_pipeline
from p4vs._tls import Credentials
from p4vs._wire.messages import ECHO_REQUEST, ERROR, HELLO, framed, message
from p4vs._wire.versions import V13, V14
from tests.openflow.idle_switch import PORTS_TEXT, idle_agent, serving
from tests.openflow.support import PATIENCE, Client, ask, flow_mod, printed, until
from tests.support.ovs import ofctl


class Clock:
    """It moves only when a test moves it."""

    now = 0

    def __call__(self):
        return self.now


@pytest.fixture
def path(tmp_path):
    return tmp_path / "socket"


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as made:
        made.settimeout(PATIENCE)
        yield made


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Two parties that have each signed their own certificate."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ours", "strange"):
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return lambda name: Credentials(folder / f"{name}.key", folder / f"{name}.pem", folder / "ours.pem")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def dialer(server, kind="tcp", credentials=None):
    return Dialer(f"{kind}:127.0.0.1:{server.getsockname()[1]}", credentials or Credentials())


def test_tcp():
    with serving(idle_agent(), f"ptcp:{(port := free_port())}"):
        assert "1(p1)" in ofctl("show", f"tcp:127.0.0.1:{port}").stdout


def test_tls_takes_only_a_certificate_that_the_ca_signed(keys):
    def show(own):
        return ofctl("-p", own.private_key, "-c", own.certificate, "-C", own.ca_cert, "dump-table-features", address)

    address = f"ssl:127.0.0.1:{(port := free_port())}"
    with serving(idle_agent(), f"pssl:{port}", credentials=keys("ours")):
        assert show(keys("strange")).returncode
        assert ofctl("show", f"tcp:127.0.0.1:{port}").returncode
        assert "253" in show(keys("ours")).stdout


def test_a_renewed_certificate_serves_the_next_connection(keys, tmp_path):
    ours, strange = keys("ours"), keys("strange")
    shutil.copy(strange.certificate, ca_cert := tmp_path / "ca.pem")
    files = "-p", ours.private_key, "-c", ours.certificate, "-C", ours.ca_cert
    address = f"ssl:127.0.0.1:{(port := free_port())}"
    with serving(idle_agent(), f"pssl:{port}", credentials=Credentials(ours.private_key, ours.certificate, ca_cert)):
        assert ofctl(*files, "show", address).returncode
        shutil.copy(ours.ca_cert, ca_cert)
        assert "1(p1)" in ofctl(*files, "show", address).stdout
        ca_cert.write_text("half written")
        assert "1(p1)" in ofctl(*files, "show", address).stdout


def test_connecting_out_with_tls(keys, server):
    with serving(idle_agent(), controllers=[dialer(server, "ssl", keys("ours"))]):
        with pytest.raises(ssl.SSLError):
            keys("strange").context("", is_server=True).wrap_socket(server.accept()[0], server_side=True)
        with Client(keys("ours").context("", is_server=True).wrap_socket(server.accept()[0], True)) as controller:
            assert len(controller.ask(*[message(V13, "echo", bytes(60_000))] * 3)) == 3


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("tcp:1", "not an address"),
        ("ptcp:99999", "not a TCP port"),
        ("ptcp:1:here", "not an IP"),
        ("pssl:1", "needs TLS"),
    ],
)
def test_bad_addresses(address, complaint):
    with pytest.raises(P4vsError, match=complaint):
        Listener(address, Credentials())


def test_the_wait_doubles_up_to_a_limit(path):
    absent, now, waits = Dialer(f"unix:{path}", Credentials()), 0, []
    for _ in range(7):
        absent.start(now)
        waits.append(absent.due - now)
        now = absent.due
    assert waits == [0.25, 0.5, 1, 2, 4, 8, 8]


def test_a_silent_controller_is_probed_given_up_and_called_again(server):
    with serving(idle_agent(clock=(clock := Clock())), controllers=[dialer(server)]):
        with Client(server.accept()[0]) as controller:
            controller.ask()
            clock.now += 6
            assert controller.read()[1] == ECHO_REQUEST
            clock.now += 6
            assert controller.read() == b""
        clock.now += 1
        with Client(server.accept()[0]) as controller:
            assert len(controller.ask(message(V13, "features"))) == 1


@pytest.mark.parametrize("standalone", [False, True])
def test_fail_modes(path, standalone):
    agent = idle_agent(clock=(clock := Clock()))
    with serving(agent, f"punix:{path}2", controllers=[Dialer(f"unix:{path}", Credentials())], standalone=standalone):
        clock.now += 16
        assert ask(f"{path}2", "probe") == ""
        assert agent.switch.cache.translator.settings.standalone == standalone
        with socket.create_server(str(path), family=socket.AF_UNIX) as server:
            server.settimeout(PATIENCE)
            clock.now += 9
            with Client(server.accept()[0]):
                until(lambda: not agent.switch.cache.translator.settings.standalone)


@pytest.mark.parametrize("greeting", [framed(3, HELLO, 0, struct.pack("!HHI", 1, 8, 1 << 3)), framed(V13, 5, 0)])
def test_no_common_version(path, greeting):
    with serving(idle_agent(), f"punix:{path}"), socket.socket(socket.AF_UNIX) as stream:
        stream.connect(str(path))
        stream.sendall(greeting)
        with stream.makefile("rb") as reader:
            assert "OFPHFC_INCOMPATIBLE" in str(printed([reader.read()]))


def test_a_length_that_cannot_be_right_ends_the_connection(path):
    with serving(idle_agent(), f"punix:{path}"), Client(path) as client:
        client.stream.sendall(struct.pack("!BBHI", V13, 2, 4, 0))
        assert client.read()[1] == ERROR and client.read() == b""


@pytest.mark.parametrize("leaves_our_hello_unread", [False, True])  # which makes its leaving a reset
def test_what_a_client_sent_before_it_left_is_applied(path, leaves_our_hello_unread):
    agent = idle_agent()
    with serving(agent, f"punix:{path}"):
        with socket.socket(socket.AF_UNIX) as stream:
            stream.connect(str(path))
            stream.recv(1024, socket.MSG_PEEK * leaves_our_hello_unread)
            stream.sendall(framed(V13, HELLO, 0) + b"".join(flow_mod(V13, f"00010004{n:08x}") for n in range(500)))
        until(lambda: len(agent.switch.cache.translator.memory.lives) == 500)


def test_a_fault_ends_one_connection_and_changes_nothing(path, caplog):
    add_rule = Transaction.add_rule

    def failing(*arguments):
        add_rule(*arguments)
        raise ZeroDivisionError

    with serving(idle_agent(), f"punix:{path}"), Client(path) as client, patch.object(Transaction, "add_rule", failing):
        client.stream.sendall(flow_mod(V13))
        assert client.read() == b""
        assert "flow_count=0" in ask(path, "dump-aggregate")
    assert "ZeroDivisionError" in caplog.text


def test_a_client_that_floods_and_never_reads_is_held_back(path):
    sent, request = [0], message(V13, "echo", bytes(1000))

    def flood():
        with suppress(OSError):
            while True:
                flooder.stream.sendall(request)
                sent[0] += len(request)

    with serving(idle_agent(), f"punix:{path}"), Client(path) as flooder, Client(path) as other:
        thread = threading.Thread(target=flood)
        thread.start()
        until(lambda: sent[0] > connection.BEHIND_BYTES)
        for _ in range(200):
            assert len(other.ask(request)) == 1
        assert sent[0] < 3 * connection.BEHIND_BYTES
        flooder.stream.shutdown(socket.SHUT_RDWR)
        thread.join()


def test_a_monitor_that_is_not_read_pauses_and_catches_up(path):
    watch = message(V14, "multipart", struct.pack("!H6x3IHBBHH4x", 16, 1, *[2**32 - 1] * 2, 0x1F, 255, 0, 1, 4))
    note = "note:" + "00" * 1000
    rules = parse_pipeline("".join(f"reg0={n},actions={','.join([note] * 30)}\n" for n in range(100)), PORTS_TEXT)
    with serving(idle_agent(rules), f"punix:{path}"), Client(path, V14) as client, Client(path, V14) as other:
        assert sum(map(len, client.ask(watch))) > 2 * connection.BEHIND_BYTES
        assert ask(path, "mod-flows", f"actions=1,{','.join([note] * 30)}") == ""
        for match, command in (("80000a020800", 0), ("80000a020800", 3), ("80000a020806", 0)):  # ip comes and goes
            assert other.ask(flow_mod(V14, match, command=command)) == []
        updates = b"".join(reply[16:] for reply in client.ask() + client.ask())  # it resumes once all is read
    kinds = []
    while updates:
        length, kind = struct.unpack_from("!HH", updates)
        kinds, updates = [*kinds, kind], updates[length:]
    added, modified, paused, resumed = 1, 3, 5, 6
    assert Counter(kinds) == {modified: 100, paused: 1, added: 1, resumed: 1} and kinds[-2:] == [added, resumed]


def test_connections_past_the_limit_are_closed(path):
    with patch.object(doors, "MAX_CONNECTIONS", 1), serving(idle_agent(), f"punix:{path}"), Client(path) as first:
        assert ofctl("probe", f"unix:{path}").returncode
        assert first.ask() == []

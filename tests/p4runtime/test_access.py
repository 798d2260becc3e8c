"""Who can reach a switch: mutual TLS, the owners of sockets, and running without root."""

import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import grpc
import pytest
from finsy.proto import p4r, p4r_grpc

from tests.p4runtime.stock import installed
from tests.support.command import P4VS, daemon, p4vs, refusal

PORTS = ("--port=1=dpdk:net_null1,no-rx=1", "--port=2=dpdk:net_null2,no-rx=1")
NOBODY = 65534


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Made as docs/security.md says. `strange` has signed its own certificate."""
    folder = tmp_path_factory.mktemp("keys")
    leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false"
    extras = {"ca": "", "strange": "", "controller": leaf}
    extras["switch"] = f"{leaf} -addext subjectAltName=IP:127.0.0.1,DNS:switch.test"
    for name, extra in extras.items():
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
        subprocess.run(f"{command} {extra}".split(), cwd=folder, check=True, capture_output=True)
    return folder


def tls(keys, name, ca="ca"):
    return f"--private-key={keys}/{name}.key", f"--certificate={keys}/{name}.pem", f"--ca-cert={keys}/{ca}.pem"


@pytest.fixture(scope="module")
def secured(keys):
    with daemon("datapath", "--p4runtime=0", *PORTS, *tls(keys, "switch")) as target:
        yield target.address.removeprefix("ssl:")


def answers(channel):
    try:
        return bool(p4r_grpc.P4RuntimeStub(channel).Capabilities(p4r.CapabilitiesRequest(), timeout=30))
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.UNAVAILABLE
        return False
    finally:
        channel.close()


@pytest.mark.parametrize(("name", "is_let_in"), [("controller", True), ("strange", False), (None, False)])
def test_server_takes_only_a_certificate_that_the_ca_signed(secured, keys, name, is_let_in):
    own = [(keys / f"{name}.{kind}").read_bytes() for kind in ("key", "pem") if name]
    credentials = grpc.ssl_channel_credentials((keys / "ca.pem").read_bytes(), *own)
    assert answers(grpc.secure_channel(secured, credentials, [("grpc.enable_http_proxy", 0)])) == is_let_in


def test_server_takes_no_client_in_the_clear(secured):
    assert not answers(grpc.insecure_channel(secured, [("grpc.enable_http_proxy", 0)]))


@pytest.mark.parametrize(("scheme", "more"), [("ssl:", ["--server-name=switch.test"]), ("", [])])
def test_controller_attaches(secured, keys, tmp_path, scheme, more):
    (tmp_path / "flows.txt").write_text("in_port=1,actions=2")
    with daemon("run", tmp_path, f"--p4runtime={scheme}{secured}", *tls(keys, "controller"), *more) as controller:
        assert controller.address == f"ssl:{secured}"


@pytest.mark.parametrize(
    ("name", "ca", "more", "cause"),
    [
        ("strange", "ca", [], "refused our certificate"),
        ("controller", "strange", [], "the certificate of the target"),
        ("controller", "ca", ["--server-name=other.test"], "mismatch"),
        ("absent", "ca", [], "absent.pem"),
    ],
)
def test_controller_names_what_is_wrong(secured, keys, name, ca, more, cause):
    assert cause in refusal("run", f"--p4runtime=ssl:{secured}", *tls(keys, name, ca), *more)


def test_an_upgraded_datapath_serves_the_same_port_under_tls_alone(keys, tmp_path):
    control, parent = f"--unixctl={tmp_path}/control", tmp_path / "datapath"
    with daemon("datapath", "--p4runtime=0", *PORTS, *tls(keys, "switch"), f"--unixctl={parent}") as target:
        attaching = "run", "/dev/null", f"--p4runtime={target.address}", *tls(keys, "controller"), control
        for _ in range(2):
            with daemon(*attaching):
                assert "upgraded" in p4vs("upgrade", control, f"--datapath={parent}").stdout
        assert not answers(grpc.insecure_channel(target.address.removeprefix("ssl:"), [("grpc.enable_http_proxy", 0)]))


def test_half_given_options_are_refused(keys, tmp_path):
    local, files = f"--p4runtime=unix:{tmp_path}/socket", tls(keys, "switch")
    assert "needs TLS" in refusal("datapath", "--p4runtime=ssl:0", *PORTS)
    assert "needs TLS" in refusal("datapath", "--p4runtime=0", *PORTS, *files[:2])
    assert "cannot use" in refusal("datapath", "--p4runtime=0", *PORTS, *files[1:], tls(keys, "strange")[0])
    assert "takes no TLS" in refusal("datapath", local, *PORTS, *files)
    assert "is for a unix socket" in refusal("datapath", "--p4runtime=0", *PORTS, "--socket-owner=nobody")
    assert "there is no user" in refusal("datapath", local, *PORTS, "--socket-owner=no such")


def warnings(running):
    return [line.split()[2] for line in running.said if "without TLS" in line]


def test_listening_beyond_loopback_without_tls_is_warned_of(network, keys):
    inside = network.switch.prefix
    with daemon("datapath", "--p4runtime=0.0.0.0:9559", *PORTS, prefix=inside) as target:
        listeners = ("--listen=ptcp:6653:[::]", "--listen=ptcp:6654", "--listen=pssl:6655:0.0.0.0")
        with daemon("run", "--p4runtime=9559", *listeners, *tls(keys, "controller"), prefix=inside) as controller:
            assert (warnings(target), warnings(controller)) == (["P4Runtime"], ["OpenFlow"])
    for options in (["--p4runtime=localhost:9559"], ["--p4runtime=0.0.0.0:9559", *tls(keys, "switch")]):
        with daemon("datapath", *options, *PORTS, prefix=inside) as target:
            assert not warnings(target)


@pytest.mark.parametrize("name", ["dpdk", "bmv2"])
def test_sockets_and_state_are_their_owners_whatever_the_umask(network, name, tmp_path):
    installed(name)
    network.add_host(1)
    careless = [*network.switch.prefix, "sh", "-c", 'umask 0; exec "$@"', "sh"]
    common = f"--target={name}", f"--p4runtime=unix:{tmp_path}/p4"
    own = f"--listen=punix:{tmp_path}/of", f"--unixctl={tmp_path}/ctl", f"--state={tmp_path}/state"
    with (
        daemon("datapath", *common, "--port=1=port1", prefix=careless),
        daemon("run", "/dev/null", *common, *own, prefix=careless),
    ):
        modes = {str(path.relative_to(tmp_path)): stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes.keys() > {"p4", "of", "ctl", "state"}
    assert not {name for name, mode in modes.items() if mode & 0o077}


@pytest.fixture
def nobody(network):
    """A prefix that runs a command as that user in the switch's namespace, and a folder of that user's."""
    prefix = [*network.switch.prefix, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    if not shutil.which("setpriv") or subprocess.run([*prefix, *P4VS, "--help"], capture_output=True).returncode:
        pytest.skip("NOT TESTED WITHOUT ROOT: this needs setpriv, and a checkout that every user can read")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        yield prefix, Path(folder)


def test_controller_runs_without_root(network, nobody, tmp_path):
    (prefix, folder), (one, _) = nobody, (network.add_host(number) for number in (1, 2))
    (folder / "flows.txt").write_text("ip,ct_state=-trk,actions=ct(commit,table=0)\npriority=0,actions=normal")
    (folder / "flows.txt").chmod(0o644)
    address = f"--p4runtime=unix:{folder}/p4"
    own = f"--listen=punix:{folder}/of", f"--unixctl={folder}/ctl", f"--state={folder}/state"
    ports, parent = ("--port=1=port1", "--port=2=port2"), tmp_path / "datapath"
    with (
        daemon(
            "datapath", address, *ports, "--socket-owner=nobody", f"--unixctl={parent}", prefix=network.switch.prefix
        ),
        daemon("run", folder / "flows.txt", address, *own, prefix=prefix) as controller,
    ):
        status = Path(f"/proc/{controller.process.pid}/status").read_text()
        assert f"Uid:\t{NOBODY}" in status and "CapEff:\t0000000000000000" in status
        assert one.pings("10.0.0.2")
        assert f"user {NOBODY} who answers" in refusal("upgrade", f"--unixctl={parent}", f"--datapath={folder}/ctl")
        assert "upgraded" in p4vs("upgrade", f"--unixctl={folder}/ctl", f"--datapath={parent}").stdout
        assert "10.0.0.2" in p4vs("connections", f"--unixctl={folder}/ctl").stdout
        assert [(path.stat().st_uid, path.stat().st_mode & 0o077) for path in (folder / "p4", parent)] == [
            (NOBODY, 0),
            (0, 0),
        ]

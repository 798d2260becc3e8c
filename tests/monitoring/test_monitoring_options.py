import socket
from pathlib import Path

import pytest

from p4vs._errors import P4vsError
from p4vs._monitoring.endpoint import metrics_address
from tests.support.command import refusal


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("9464", ("127.0.0.1", 9464)),
        (":9464", ("127.0.0.1", 9464)),
        ("localhost:1", ("127.0.0.1", 1)),
        ("0.0.0.0:80", ("0.0.0.0", 80)),
        ("[::1]:80", ("::1", 80)),
        ("unix:a:1", Path("a:1")),
    ],
)
def test_addresses(text, address):
    assert metrics_address(text) == address


@pytest.mark.parametrize("text", ["", "unix:", "65536", "-1", "\u0663", "9" * 5000, "a.example:1", "127.0.0.1", "::1"])
def test_bad_addresses(text):
    with pytest.raises(P4vsError, match="is not an address"):
        metrics_address(text)


def test_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = refusal("run", "--port=1=dpdk:net_null0", "--metrics", taken.getsockname()[1])
    assert "Address already in use" in said


def test_refusals(tmp_path):
    for command in ("top", "doctor"):
        assert "no switch answers" in refusal(command, "--unixctl", tmp_path / "absent")
    assert "out of range" in refusal("top", "--unixctl", tmp_path / "absent", "--interval=nan")
    assert "--unixctl" in refusal("doctor", "--json")


@pytest.mark.parametrize("other", ["--metrics=unix:", "--listen=punix:"])
def test_one_socket_for_two_services(tmp_path, other):
    path = tmp_path / "socket"
    said = refusal("run", "--port=1=dpdk:net_null0,no-rx=1", "--buffers=8191", f"--unixctl={path}", f"{other}{path}")
    assert f"{path} is in use" in said and not path.exists()

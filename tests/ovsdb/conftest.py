import pytest

from tests.support.hosts import Network
from tests.support.userspace_ovs import p4vs_host


@pytest.fixture(scope="module")
def site():
    """Hosts 1 to 4, and a switch that lasts from test to test."""
    with Network() as network:
        hosts = {number: network.add_host(number) for number in (1, 2, 3, 4)}
        with p4vs_host(network.switch) as switch:
            yield switch, hosts


@pytest.fixture
def hosts(site):
    return site[1]


@pytest.fixture
def host(site):
    """With no bridge."""
    host = site[0]
    yield host
    assert " 0 wrong" in host.appctl("audit")
    assert not [line for line in host.switch.said if "Traceback" in line]
    for bridge in host.vsctl("list-br").split():
        host.vsctl(f"del-br {bridge}")
    host.vsctl("--all destroy qos -- --all destroy queue -- clear open . other_config")
    for each in site[1].values():
        each.run("ip", "neighbour", "flush", "all")

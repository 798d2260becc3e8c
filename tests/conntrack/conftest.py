import pytest

from tests.conntrack.support import PORTS
from tests.support.ovs import running_ovs


@pytest.fixture(scope="module")
def ovs():
    with running_ovs(PORTS) as bridge:
        bridge.call("time/stop")
        yield bridge

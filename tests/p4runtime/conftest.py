from contextlib import ExitStack, closing, contextmanager, suppress

import pytest

from p4vs._cache.port_map import PortMap
from p4vs._errors import P4vsError
from p4vs._targets.launch import Launch
from tests.p4runtime.client import PATIENCE, Client, fresh_election
from tests.p4runtime.deviations import DEVIATIONS
from tests.p4runtime.messages import DELETE, PROGRAM, group
from tests.p4runtime.stock import installed

_PATIENCE_WITH_A_DEVIATION = 2  # what it waits for may never come


@contextmanager
def started(name):
    with installed(name).start(Launch(PROGRAM, PortMap({}))) as running:
        yield running.address


@pytest.fixture(scope="session")
def shared_servers():
    addresses = {}
    with ExitStack() as stack:
        yield lambda name: addresses.get(name) or addresses.setdefault(name, stack.enter_context(started(name)))


@pytest.fixture(params=["dpdk", "bmv2"])
def target(request):
    """The t4p4s target has the same server as dpdk."""
    return request.param


@pytest.fixture
def deviation(request, target):
    known = DEVIATIONS[target]
    case = request.node.name.replace(f"[{target}]", "").replace(f"[{target}-", "[")
    if reason := known.get(case, known.get(request.node.originalname)):
        request.applymarker(pytest.mark.xfail(reason=f"{target} departs from section {reason}", strict=True))
    return reason


@pytest.fixture
def own_server(target, deviation):
    with ExitStack() as stack:
        yield stack.enter_context(started(target))
        with suppress(P4vsError) if deviation else ExitStack():  # some deviations are crashes
            stack.close()


@pytest.fixture
def address(request, target, deviation, shared_servers):
    return request.getfixturevalue("own_server") if deviation else shared_servers(target)


@pytest.fixture
def connect(address, deviation):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(
            closing(Client(address, _PATIENCE_WITH_A_DEVIATION if deviation else PATIENCE))
        )


@pytest.fixture
def primary(connect):
    """The only client of an empty switch."""
    client, election = connect(), fresh_election()
    patience, client.patience = client.patience, PATIENCE
    assert client.claim(election) == ("OK", election)
    client.write(DELETE, *client.read(group(0)))  # bmv2 would keep their replicas
    assert client.configure("VERIFY_AND_COMMIT") == "OK"
    client.patience = patience
    return client

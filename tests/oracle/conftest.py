import pytest

from tests.oracle.comparison import Comparison
from tests.oracle.peer import Peer
from tests.oracle.real_switch import Replayer


@pytest.fixture(scope="module")
def peer():
    with Peer() as running:
        yield running


@pytest.fixture(scope="module", params=[0, 1000], ids=["learned", "compiled"])
def assert_same_frames(peer, request):
    """Runs a case through Open vSwitch and the real datapath. A failure shows the case cut down."""
    with Replayer(compile_budget=request.param) as replayer:
        comparison = Comparison(peer, replayer.run)

        def check(case):
            if difference := comparison.check(case):
                pytest.fail(comparison.explain(case, difference))

        yield check

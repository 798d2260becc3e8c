import os

import pytest

# Every datapath that a test builds must build without a warning.
os.environ.setdefault("P4VS_CFLAGS", "-Werror")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

from tests.support.hosts import Network


@pytest.fixture
def network():
    with Network() as made:
        yield made

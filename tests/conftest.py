import os

import pytest

# Every datapath that a test builds must build without a warning.
os.environ.setdefault("P4VS_CFLAGS", "-Werror")
os.environ.setdefault("P4VS_KERNEL_CFLAGS", "-Werror")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

from p4vs._kernel.loading import load_kernel
from tests.support.hosts import Network


def pytest_sessionstart():
    """Tests translate as a running switch does, whichever comes first."""
    if reason := load_kernel():
        raise pytest.UsageError(f"the translation kernel is missing: {reason}")


@pytest.fixture
def network():
    with Network() as made:
        yield made

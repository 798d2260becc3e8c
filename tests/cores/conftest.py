import os

import pytest


@pytest.fixture
def cpus():
    """Ports take the two cores in turn, so port 1 is on the first and port 2 on the second."""
    if len(allowed := sorted(os.sched_getaffinity(0))) < 2:
        pytest.skip("NOT TESTED WITH SEVERAL CORES: this needs two CPUs")
    return tuple(allowed[:2])


@pytest.fixture
def two_cores(cpus):
    return f"--cores={cpus[0]},{cpus[1]}"

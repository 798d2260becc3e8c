"""The stock clients' environment, and the targets that are installed."""

import os
import sys
from pathlib import Path

import pytest

from p4vs._targets.launch import find_target

ROOT = Path(__file__).parents[2]
VENV = Path(os.environ.get("P4VS_CLIENTS_VENV") or ROOT / ".venv-clients").absolute()
PYTHON = VENV / "bin" / "python"
# With the `p4vs` under test first.
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

needs_stock_clients = pytest.mark.skipif(
    not PYTHON.exists(), reason=f"NOT TESTED WITH STOCK CLIENTS: install ptf-tests/requirements.txt in {VENV}"
)


def installed(name):
    target = find_target(name)
    if missing := target.missing():
        pytest.skip(f"NOT TESTED ON {name}: {'; '.join(missing)}")
    return target

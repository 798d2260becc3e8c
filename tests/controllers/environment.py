"""The Python environment that holds Faucet and os-ken."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
VENV = Path(os.environ.get("P4VS_CONTROLLERS_VENV") or ROOT / ".venv-controllers").absolute()
# Each namespace has a loopback of its own, so this port is always free.
CONTROLLER = "tcp:127.0.0.1:6653"


def program(name):
    if not (path := VENV / "bin" / name).exists():
        pytest.skip(f"NOT TESTED WITH REAL CONTROLLERS: there is no {path}; run scripts/setup --dev")
    return path

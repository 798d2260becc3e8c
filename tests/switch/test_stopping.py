"""A stop signal that comes while gRPC's own Python code runs."""

import subprocess
import sys

import pytest

_PROGRAM = """
import signal, sys, time
import grpc
from p4vs._cli.stopping import unwind_on_stop_signals

def serialize(request):
    signal.raise_signal(signal.SIGTERM)
    handler = signal.signal(signal.SIGALRM, lambda *_: None)  # as if it were missed
    time.sleep(0.05)
    signal.signal(signal.SIGALRM, handler)
    time.sleep(float(sys.argv[1]))
    print("the call went on")
    return request

unwind_on_stop_signals()
try:
    try:
        grpc.insecure_channel("unix:absent").unary_unary("/none", serialize)(b"")
    except grpc.RpcError:
        pass
    time.sleep(600)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGINT)
    print("stopped")
"""


@pytest.mark.parametrize(("seconds", "goes_on"), [(0, True), (600, False)])
def test_a_stop_waits_for_grpc_but_not_for_ever(tmp_path, seconds, goes_on):
    command = [sys.executable, "-c", _PROGRAM, str(seconds)]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=True).stdout
    assert ("the call went on" in said) == goes_on
    assert said.endswith("stopped\n")

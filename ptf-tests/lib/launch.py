"""Starts and stops `p4vs` on the suite's ports."""

import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

UNDERLAY = 509
PORTS = (1, 2, 3, 4, UNDERLAY)
_START_SECONDS = 500  # the first start builds the datapath


class StartError(Exception):
    pass


class Switch:
    address: str  # of its P4Runtime server

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process, self.log = process, log

    def wait_for(self, text: str) -> str:
        """What follows `text` on its line of the log."""
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            rest, ended, _ = self.log.read_text().partition(text)[2].partition("\n")
            if ended:
                return rest
            time.sleep(0.02)
        raise StartError(f"p4vs did not say {text!r}:\n{self.log.read_text()}")


@contextmanager
def running(target: str, arguments: Sequence[str], prefix: Sequence[str] = ()) -> Iterator[Switch]:
    command = [*prefix, "p4vs", *arguments, f"--target={target}"]
    command += [f"--port={'underlay' if port == UNDERLAY else port}=port{port}" for port in PORTS]
    with tempfile.NamedTemporaryFile(prefix="p4vs-ptf-") as log:
        switch = Switch(subprocess.Popen(command, stdout=log, stderr=log), Path(log.name))
        try:
            switch.address = switch.wait_for("P4Runtime at ")
            yield switch
        finally:
            switch.process.terminate()
            switch.process.wait()
        if switch.process.returncode:
            raise StartError(f"p4vs exited with status {switch.process.returncode}:\n{switch.log.read_text()}")

"""Runs the `p4vs` command as a user would."""

import json
import queue
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

P4VS = [sys.executable, "-m", "p4vs"]
_PATIENCE = 500  # the first start builds the datapath


def p4vs(*arguments, check=True, **options):
    done = subprocess.run([*P4VS, *map(str, arguments)], capture_output=True, text=True, timeout=_PATIENCE, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def refusal(*arguments, **options):
    """The one message of a command that must fail."""
    done = p4vs(*arguments, check=False, **options)
    errors = [line for line in done.stderr.splitlines() if line.startswith("p4vs: error: ")]
    assert done.returncode == 1 and len(errors) == 1, done.stderr
    return errors[0]


class Daemon:
    def __init__(self, process):
        self.process = process
        self.said = []
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stderr:
            self.said.append(line)
            self._lines.put(line)
        self._lines.put(None)

    def until(self, text):
        """The next line of its log that holds `text`."""
        while (line := self._lines.get(timeout=_PATIENCE)) is not None:
            if text in line:
                return line.strip()
        raise AssertionError(f"p4vs ended before it said {text!r}:\n{''.join(self.said)}")

    def children(self):
        pid = self.process.pid  # its main thread starts the target
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@contextmanager
def daemon(*arguments, prefix=(), status=0):
    """`p4vs run` or `p4vs datapath`, once it is ready. `address` is where its target serves P4Runtime."""
    process = subprocess.Popen([*prefix, *P4VS, *map(str, arguments)], stderr=subprocess.PIPE, text=True)
    try:
        running = Daemon(process)
        running.address = running.until("P4Runtime at ").rpartition(" at ")[2]
        yield running
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()  # one that hangs would keep a core busy for every later test
    assert process.returncode == status, "".join(running.said)


def write_pcap(path, timed_frames):
    """From (microseconds, frame) pairs."""
    records = (struct.pack("<4I", *divmod(time, 10**6), len(frame), len(frame)) + frame for time, frame in timed_frames)
    path.write_bytes(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(records))
    return path


def read_pcap(path):
    data, at, timed_frames = path.read_bytes(), 24, []
    while at < len(data):
        seconds, micros, length, _ = struct.unpack_from("<4I", data, at)
        timed_frames.append((seconds * 10**6 + micros, data[at + 16 : at + 16 + length]))
        at += 16 + length
    return timed_frames


def replayed_statistics(out):
    """Every replay must balance its books."""
    statistics = json.loads((out / "stats.json").read_text())
    assert not statistics["balance"] or statistics["balance"]["unaccounted"] == 0, statistics["balance"]
    return statistics


def replay(folder, rules, traffic, *options, ports=None, times=None):
    """Sends (port, frame) pairs, by default a microsecond apart. Returns the frames by port, and stats.json."""
    (folder / "flows.txt").write_text(rules)
    if ports:
        (folder / "ports.txt").write_text(ports)
    timed = list(zip(times or range(len(traffic)), traffic, strict=True))
    inputs = []
    for port in sorted({port for port, _ in traffic}):
        path = write_pcap(folder / f"in{port}.pcap", [(time, frame) for time, (at, frame) in timed if at == port])
        inputs += ["--in", f"{port}={path}"]
    p4vs("replay", folder, *inputs, "--out", folder / "out", *options)
    sent = {int(path.stem): [frame for _, frame in read_pcap(path)] for path in (folder / "out").glob("*.pcap")}
    return {port: frames for port, frames in sent.items() if frames}, replayed_statistics(folder / "out")

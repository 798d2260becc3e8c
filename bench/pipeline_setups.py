"""Measures start-up and megaflows set up a second on a real pipeline, with learning forced, beside OVS-DPDK.

The folder has flows.txt, and packets.txt with a flow on each line; groups.txt and tlv.txt are optional. Its busiest
senders of TCP each send to every address and port in packets.txt. Only they have ports; other output is dropped.
"""

import argparse
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Address
from pathlib import Path

from bench.contenders import LEARNING_FORCED, NEVER_IDLE_MS, OURS, Switch, ovs_dpdk, p4vs, require_ovs_dpdk
from bench.measures import setup_rate
from bench.results import report
from bench.rigs import Rig, looping_device, write_capture, written
from bench.workloads import Workload, tcp_frame

_SENDERS, _PATIENCE, _POLL_SECONDS, _UNTIL_FULL = 24, 30, 0.05, 1 << 30
_OFCTL_COMMANDS = {"tlv.txt": "add-tlv-map", "groups.txt": "add-groups", "flows.txt": "add-flows"}


def _frames_by_port(packets: Path) -> dict[int, list[bytes]]:
    flows = [dict(re.findall(r"(\w+)=([^,\s]+)", line)) for line in packets.read_text().splitlines()]
    flows = [flow for flow in flows if flow.keys() >= {"in_port", "dl_src", "dl_dst", "nw_src", "nw_dst", "tcp_dst"}]
    services = sorted({(IPv4Address(flow["nw_dst"]), int(flow["tcp_dst"])) for flow in flows})
    frames = {}
    for port, _ in Counter(flow["in_port"] for flow in flows).most_common(_SENDERS):
        sender = next(flow for flow in flows if flow["in_port"] == port)
        macs, source = bytes.fromhex((sender["dl_dst"] + sender["dl_src"]).replace(":", "")), sender["nw_src"]
        frames[int(port)] = [macs + tcp_frame(to, 40_000, at, source=IPv4Address(source))[12:] for to, at in services]
    return frames


@contextmanager
def _rig(pipeline: Path) -> Iterator[Rig]:
    frames, devices = _frames_by_port(pipeline / "packets.txt"), {}
    with written(Workload("", [])) as folder:
        for port, arriving in frames.items():
            capture = folder / f"{port}.pcap"
            write_capture(capture, arriving)
            devices[port] = looping_device(port, capture)
        yield Rig(folder, devices, sum(map(len, frames.values())))


def _fill(contender: str, switch: Switch) -> None:
    rate = setup_rate(switch, _UNTIL_FULL, _PATIENCE, _POLL_SECONDS)
    report("setups", contender, f"{rate:,.0f} a second, up to {switch.megaflows():,} megaflows")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.pipeline_setups", description=__doc__)
    parser.add_argument("folder", type=Path)
    pipeline = parser.parse_args().folder
    require_ovs_dpdk()
    files = [pipeline / name for name in _OFCTL_COMMANDS if (pipeline / name).exists()]
    with _rig(pipeline) as rig:
        with ovs_dpdk(rig, f"max-idle={NEVER_IDLE_MS}") as switch:
            for file in files:
                argument = file.read_text().strip() if file.name == "tlv.txt" else file
                command = [_OFCTL_COMMANDS[file.name], f"unix:{switch.openflow}", argument]
                subprocess.run(["ovs-ofctl", "-O", "OpenFlow15", *command], check=True)
            switch.appctl("revalidator/purge")  # of what it cached while the rules came
            _fill("OVS-DPDK", switch)
        rig.rules.write_text("\n".join(file.read_text() for file in files))
        with p4vs(rig, "dpdk", LEARNING_FORCED, f"--max-idle={NEVER_IDLE_MS}") as switch:
            _fill(OURS, switch)
        launch = time.monotonic()
        with p4vs(rig, "dpdk") as switch:
            seconds = time.monotonic() - launch
            report("start-up", OURS, f"{seconds:.1f} s, with {switch.statistics()['compiled']:,} entries compiled")


if __name__ == "__main__":
    main()

"""What it costs to name drops, to capture, and to sample: packets a second, for 64-byte frames on one core."""

import argparse
import re
import socket
import sys

from bench import workloads
from bench.contenders import NAMES, OURS, named, require_ovs_dpdk
from bench.generator import Generator, generated
from bench.measures import full_rate
from bench.results import report
from bench.rigs import FORWARDING_CORE, Rig, background, enter_own_network

_RULES = {
    "forward": "output:2",
    "drop": "drop",
    "sample 1 in 65,535": "sample(probability=1,collector_set_id=1),output:2",
    "sample all": "sample(probability=65535,collector_set_id=1),output:2",
}
_CAPTURES = {"capture, nothing chosen": ("udp port 9",), "capture all": ()}


def _while_capturing(rig: Rig, generator: Generator, warm_up: float) -> None:
    for name, words in _CAPTURES.items():
        options = [f"--unixctl={rig.folder}/control", "--port=1", "--direction=in", "--out=/dev/null", *words]
        command = ["taskset", "-c", str(FORWARDING_CORE - 1), sys.executable, "-m", "p4vs", "capture", *options]
        with background(command, log := rig.folder / "capture.log"):
            rate = full_rate(generator, warm_up)
        generator.stop()
        report(name, OURS, f"{rate / 1e6:.1f} Mpps; {re.findall('p4vs: (.*)', log.read_text())[-1]}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.drops", description=__doc__)
    parser.add_argument("--warm-up", type=float, default=2, metavar="SECONDS")
    warm_up = parser.parse_args().warm_up
    require_ovs_dpdk()
    enter_own_network()
    frames, collector = workloads.paper().frames, socket.socket(type=socket.SOCK_DGRAM)
    collector.bind(("127.0.0.1", 0))
    for name, actions in _RULES.items():
        with generated(workloads.Workload(f"in_port=1,actions={actions}", frames)) as (rig, generator):
            for contender in (OURS,) if name.startswith("sample") else NAMES:
                with named(contender, rig, f"--ipfix=1=127.0.0.1:{collector.getsockname()[1]}"):
                    report(name, contender, f"{full_rate(generator, warm_up, counts_drops=True) / 1e6:.1f} Mpps")
                    generator.stop()
                    if (name, contender) == ("forward", OURS):
                        _while_capturing(rig, generator, warm_up)


if __name__ == "__main__":
    main()

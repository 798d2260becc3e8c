"""Measures `p4vs rules` beside `ovs-ofctl parse-flows`, start-up included, and how it grows with the rules."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

SIZES = (15_000, 30_000, 60_000, 120_000)
_PORTS_A_SWITCH = 16


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def ovn_like_rules() -> Iterator[str]:
    """Logical switches without end, each with the same stages, and with port security, ACLs and ARP for its ports."""
    rng = Random(1)
    cookies = [rng.getrandbits(32) for _ in range(100)]
    for switch in count(1):
        here = f"metadata={switch:#x}"
        for table in range(8, 58):
            yield f"cookie={cookies[table]:#x}, table={table}, priority=0,{here} actions=resubmit(,{table + 1})"
            yield (
                f"cookie={cookies[table + 1]:#x}, table={table}, priority=100,ct_state=+est+trk,ip,reg0=0x2/0x2,{here}"
                f" actions=ct(commit,zone=NXM_NX_REG13[0..15],exec(set_field:0/0x1->ct_mark)),resubmit(,{table + 1})"
            )
        for port in range(1, _PORTS_A_SWITCH + 1):
            mac, ip = f"fa:16:3e:{switch.to_bytes(2).hex(':')}:{port:02x}", f"10.{switch >> 8}.{switch & 255}.{port}"
            for rule in (
                f"table=73, priority=90,ip,reg14={port:#x},{here},dl_src={mac},nw_src={ip} actions=load:0->reg10[12]",
                f"table=46, priority=2002,tcp,{here},nw_dst={ip},tp_dst={port} actions=conjunction({switch},1/2)",
                f"table=35, priority=50,{here},dl_dst={mac} actions=set_field:{port:#x}->reg15,resubmit(,37)",
                f"table=27, priority=50,arp,{here},arp_tpa={ip},arp_op=1 actions=move:eth_src[]->eth_dst[],"
                f"set_field:{mac}->eth_src,set_field:2->arp_op,set_field:{ip}->arp_spa,resubmit(,37)",
            ):
                yield f"cookie={rng.getrandbits(32):#x}, {rule}"


def run(command: list[str]) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(name: str, rules: Path, runs: int) -> None:
    flows = rules / "flows.txt" if rules.is_dir() else rules
    commands = ([sys.executable, "-m", "p4vs", "rules", str(rules)], ["ovs-ofctl", "parse-flows", str(flows)])
    costs = [[run(command) for command in commands] for _ in range(1 + runs)][1:]  # in turns, after one to warm up
    ours, theirs = (Cost(*map(median, zip(*each, strict=True))) for each in zip(*costs, strict=True))
    with flows.open("rb") as file:
        lines = sum(1 for _ in file)
    print(
        f"{name:<12}{lines:>8,} rules   p4vs {ours.seconds:.3f} s, {ours.seconds / lines * 1e6:.1f} µs a rule,"
        f" {ours.megabytes:.0f} MB   ovs-ofctl {theirs.seconds:.3f} s, {theirs.megabytes:.0f} MB"
        f"   ratio {ours.seconds / theirs.seconds:.2f}, in CPU time {ours.cpu_seconds / theirs.cpu_seconds:.2f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.loading", description=__doc__)
    parser.add_argument("rules", nargs="*", type=Path, help="files or folders; by default, generated pipelines")
    parser.add_argument("--runs", type=int, default=9, help="report the median of this many")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # An installed p4vs has its bytecode compiled.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        for rules in arguments.rules:
            compare(rules.name, rules, arguments.runs)
        for size in () if arguments.rules else SIZES:
            path = Path(folder, "flows.txt")
            with path.open("w") as file:
                file.writelines(f"{rule}\n" for rule in islice(ovn_like_rules(), size))
            compare("generated", path, arguments.runs)


if __name__ == "__main__":
    main()

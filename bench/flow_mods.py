"""Measures flow mods a second, and a large pipeline loaded by stock ovs-ofctl, beside OVS-DPDK. No traffic runs."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv4Address
from itertools import islice
from pathlib import Path

from bench.contenders import Switch, ovs_dpdk, p4vs, require_ovs_dpdk
from bench.loading import ovn_like_rules
from bench.openflow import Command, connected, flow_mod
from bench.rigs import in_memory
from bench.workloads import Workload

Timings = Iterator[tuple[str, int, float]]  # what was done, to how many rules, in how many seconds


def _ofctl(switch: Switch, command: str, *arguments: str | Path) -> str:
    line = ["ovs-ofctl", "-O", "OpenFlow15", "--no-names", command, f"unix:{switch.openflow}", *map(str, arguments)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def _expect_rules(switch: Switch, wanted: int) -> None:
    if (held := int(re.findall(r"flow_count=(\d+)", _ofctl(switch, "dump-aggregate"))[0])) != wanted:
        sys.exit(f"a switch holds {held:,} rules, not {wanted:,}")


def flow_mods(switch: Switch, count: int) -> Timings:
    hosts = [IPv4Address("10.0.0.0") + number for number in range(count)]
    with connected(switch.openflow) as client:
        for barriers in ("one barrier", "a barrier each"):
            for command, port, left in ((Command.ADD, 2, count), (Command.MODIFY, 3, count), (Command.DELETE, 3, 0)):
                messages = [flow_mod(command, host, port) for host in hosts]
                batches = [b"".join(messages)] if barriers == "one barrier" else messages
                start = time.monotonic()
                for batch in batches:
                    client.apply(batch)
                yield f"{command.name.lower()}, {barriers}", count, time.monotonic() - start
                _expect_rules(switch, left)


def loads(switch: Switch, rules: Path, count: int) -> Timings:
    for options in ((), ("--bundle",)):
        start = time.monotonic()
        _ofctl(switch, "add-flows", rules, *options)
        yield " ".join(("ovs-ofctl add-flows", *options)), count, time.monotonic() - start
        _expect_rules(switch, count)
        _ofctl(switch, "del-flows")


def main(options: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.flow_mods", description=__doc__)
    parser.add_argument("--flow-mods", type=int, default=20_000, metavar="N", help="of each kind")
    parser.add_argument("--rules", type=int, default=100_000, metavar="N", help="that ovs-ofctl loads")
    arguments = parser.parse_args(options)
    require_ovs_dpdk()
    with in_memory(Workload("", [])) as rig:
        idle = replace(rig, devices={port: rig.devices[port] for port in (2, 3)})
        rules = rig.folder / "pipeline.txt"
        rules.write_text("".join(f"{rule}\n" for rule in islice(ovn_like_rules(), arguments.rules)))
        timings = []
        for contender in (ovs_dpdk(idle), p4vs(idle, "dpdk")):
            with contender as switch:
                timings.append([*flow_mods(switch, arguments.flow_mods), *loads(switch, rules, arguments.rules)])
    for (name, count, theirs), (_, _, ours) in zip(*timings, strict=True):
        print(
            f"{name:<30}{count:>8,} rules   p4vs {ours:6.2f} s, {count / ours:>7,.0f} a second"
            f"   OVS-DPDK {theirs:6.2f} s, {count / theirs:>7,.0f} a second   {ours / theirs:.2f} times its time"
        )


if __name__ == "__main__":
    main()

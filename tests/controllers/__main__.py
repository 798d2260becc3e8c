"""Runs os-ken's OpenFlow 1.3 switch tests on p4vs and on Open vSwitch, and compares them case by case. Needs root."""

import argparse
import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.controllers.switch_suite import NOT_RUN, OVS, P4VS, PASSED, TARGETS, run_suite, suite_files


def run_in_shards(files, shards, folder):
    """The verdicts of each target. The suite mostly waits, so all shards run at once."""
    verdicts = {target: {} for target in TARGETS}
    with ThreadPoolExecutor(shards * len(TARGETS)) as pool:
        runs = [
            (target, pool.submit(run_suite, target, files[shard::shards], folder / f"{target}-{shard}.log"))
            for shard in range(min(shards, len(files)))
            for target in TARGETS
        ]
    for target, run in runs:
        verdicts[target] |= run.result()
    return verdicts


def compare(ours, theirs):
    """Prints the comparison. True if every case ran, and p4vs passed each that Open vSwitch did."""
    behind = [case for case in sorted(ours) if theirs[case] == PASSED != ours[case]]
    for case in behind:
        print(f"ONLY OPEN VSWITCH PASSES {case}\n    {ours[case]}")
    passes = Counter((ours[case] == PASSED, theirs[case] == PASSED) for case in ours)
    print(
        f"{len(ours)} cases: both pass {passes[True, True]}, only p4vs {passes[True, False]},"
        f" only Open vSwitch {passes[False, True]}, neither {passes[False, False]}"
    )
    if not_run := sum(NOT_RUN in (ours[case], theirs[case]) for case in ours):
        print(f"{not_run} cases did not run on both; see the logs")
    return not behind and not not_run


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.controllers", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], metavar="REGEX", help="only such files, like ^match/")
    parser.add_argument("--shards", type=int, default=2, help="copies of each switch that run at once")
    parser.add_argument("--out", type=Path, default=Path("out/switch-suite"), help="gets the logs and verdicts.json")
    arguments = parser.parse_args()
    if arguments.shards < 1:
        parser.error("--shards must be at least 1")
    if not (files := suite_files(arguments.patterns)):
        parser.error("no file of the suite has such a name")
    arguments.out.mkdir(parents=True, exist_ok=True)
    verdicts = run_in_shards(files, arguments.shards, arguments.out)
    (arguments.out / "verdicts.json").write_text(json.dumps(verdicts, indent=1, sort_keys=True))
    return 0 if compare(verdicts[P4VS], verdicts[OVS]) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except pytest.skip.Exception as missing:
        sys.exit(missing.msg)

"""Compares many random pipelines with Open vSwitch: python -m tests.oracle --count 2000.

Ctrl-C gives the counts so far.
"""

import argparse
import logging
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.oracle.comparison import Comparison, Tally
from tests.oracle.controller_alone import through_controller
from tests.oracle.generator.pipelines import FEATURES, random_case
from tests.oracle.peer import Peer
from tests.oracle.real_switch import Replayer


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.oracle", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first pipeline")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--target", default="dpdk", help="as for replay, or 'none' for the controller alone")
    parser.add_argument("--compile-budget", type=int, default=0, metavar="N", help="as for replay")
    parser.add_argument("--without", nargs="+", default=[], choices=FEATURES, metavar="FEATURE", help="%(choices)s")
    parser.add_argument("--shrink", type=int, default=3, metavar="N", help="cut the first N differences down")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the rules and captures of those that differ")
    return parser.parse_args()


def main() -> int:
    arguments = _arguments()
    logging.disable(logging.WARNING)
    has_target = arguments.target != "none"
    without = arguments.without if has_target else [*arguments.without, "ct"]
    differing, tally = [], Tally()
    with suppress(KeyboardInterrupt), Peer() as peer, ExitStack() as stack:
        ours = (
            stack.enter_context(Replayer(arguments.target, arguments.compile_budget)).run
            if has_target
            else through_controller
        )
        comparison = Comparison(peer, ours, tally)
        for seed in range(arguments.seed, arguments.seed + arguments.count):
            case = random_case(seed, without)
            try:
                difference = comparison.check(case)
            except ValueError as error:
                print(f"--- seed {seed} is not counted: {error}", flush=True)
                continue
            if difference:
                differing.append(seed)
                print(f"--- seed {seed}: {difference.kind}", flush=True)
                if len(differing) <= arguments.shrink:
                    print(comparison.explain(case, difference), flush=True)
                if arguments.keep:
                    case.write_captures(case.write_rules(arguments.keep / str(seed)))
    print(
        f"{tally.cases} pipelines, {tally.cases_with_output} with output; {tally.frames_in} frames in,"
        f" {tally.frames_out} out; {len(differing)} pipelines differ",
        *differing,
    )
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())

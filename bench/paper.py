"""Tables 1 and 2 of Pfaff et al., "The Design and Implementation of Open vSwitch" (NSDI 2015), with learning forced."""

import time
from pathlib import Path

from google.protobuf import text_format

from bench import workloads
from bench.contenders import LEARNING_FORCED, NEVER_IDLE_MS, Switch, p4vs
from bench.generator import Generator, generated
from bench.measures import full_rate
from bench.results import Run, report
from bench.rigs import Rig
from p4vs._p4runtime.program import builtin_program

_REFINEMENTS = ("priority-sorting", "prefix-tracking", "staged-lookup")
_SWITCHED_OFF = {
    "megaflows off": ("megaflows",),
    "no refinement": _REFINEMENTS,
    **{f"{kept} alone": tuple(each for each in _REFINEMENTS if each != kept) for kept in _REFINEMENTS},
    "all refinements": (),
}
_FILL_SECONDS = 60


def _without_microflows(folder: Path) -> str:
    program = builtin_program()
    for table in program.p4info.tables:
        annotations = table.preamble.annotations
        annotations[:] = [each for each in annotations if not each.startswith("@p4vs_memo_of")]
    (folder / "program.json").write_bytes(program.device_config)
    (folder / "program.p4info.txtpb").write_text(text_format.MessageToString(program.p4info))
    return f"--program={folder}/program.json"


def _fill(switch: Switch, generator: Generator) -> None:
    generator.start()
    earlier, give_up = -1, time.monotonic() + _FILL_SECONDS
    while (upcalls := switch.statistics()["upcalls"]) != earlier and time.monotonic() < give_up:
        earlier = upcalls
        time.sleep(1)


def _measure(rig: Rig, generator: Generator, row: str, *options: str) -> None:
    with p4vs(rig, "dpdk", LEARNING_FORCED, f"--max-idle={NEVER_IDLE_MS}", *options) as switch:
        _fill(switch, generator)
        before, rate, after = switch.statistics(), full_rate(generator, 1), switch.statistics()
        generator.stop()
    probes, packets = (after[name] - before[name] for name in ("subtable_probes", "packets"))
    figures = f"{after['megaflows']:,} megaflows, {after['masks']} masks, {probes / packets:.2f} subtables a packet"
    report(row, "p4vs, dpdk", f"{rate / 1e6:.1f} Mpps, {figures}")


def paper(_: Run) -> None:
    with generated(workloads.paper()) as (rig, generator):
        for row, switched_off in _SWITCHED_OFF.items():
            _measure(rig, generator, row, *(f"--without={each}" for each in switched_off))
        _measure(rig, generator, "all, microflows off", _without_microflows(rig.folder))

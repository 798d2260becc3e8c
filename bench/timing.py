"""With frames that arrive by the clock: rates without loss, latency, and the time from a cold start to full rate."""

import threading
import time
from collections.abc import Sequence

from bench import workloads
from bench.contenders import LEARNING_FORCED, NAMES, OURS, named
from bench.generator import Generator, generated
from bench.measures import full_rate
from bench.results import Axis, Curves, Run, report

_CONTENDERS = {**{name: (name,) for name in NAMES}, "p4vs, learning": (OURS, LEARNING_FORCED)}
_LOSSES = {"no drop": 0, "0.5% drop": 0.005}
_SEARCH_STEPS, _TRIAL_SECONDS = 7, 1
_PERCENTILES = (50, 99, 99.9)
_HIT_RATE, _FIRST_PACKET_RATE, _FIRST_PACKETS = 1_000_000, 500, 3000
_WATCH_SECONDS, _POLL_SECONDS, _NEARLY = 12, 0.05, 0.9


def _highest_rate(generator: Generator, ceiling: float, loss: float) -> float:
    passed, failed = 0.0, ceiling
    for _ in range(_SEARCH_STEPS):
        rate = (passed + failed) / 2
        total = round(rate * _TRIAL_SECONDS)
        passed, failed = (rate, failed) if generator.offer(rate, total) <= total * loss else (passed, rate)
    return passed


def drop_rates(run: Run) -> None:
    with generated(workloads.routing()) as (rig, generator):
        for name in NAMES:
            with named(name, rig):
                ceiling = full_rate(generator, run.warm_up)
                rates = {"unpaced": ceiling} | {
                    kind: _highest_rate(generator, ceiling, loss) for kind, loss in _LOSSES.items()
                }
                generator.stop()
            report("routing", name, ", ".join(f"{kind} {rate / 1e6:.1f} Mpps" for kind, rate in rates.items()))


def _at(samples: Sequence[float], percentile: float) -> float:
    return samples[int(len(samples) * percentile / 100)]


def latency(run: Run) -> None:
    """Each frame of the first trial is the first to its host, and the second trial repeats them."""
    trials = {"first packet": (_FIRST_PACKET_RATE, _FIRST_PACKETS), "hit": (_HIT_RATE, _HIT_RATE)}
    panels: dict[str, dict[str, list[tuple[float, float]]]] = {kind: {} for kind in trials}
    with generated(workloads.hosts(_FIRST_PACKETS)) as (rig, generator):
        for contender, (name, *options) in _CONTENDERS.items():
            with named(name, rig, *options):
                time.sleep(1)
                for kind, (rate, total) in trials.items():
                    if kind == "hit":
                        full_rate(generator, 0)
                    lost, samples = generator.offer(rate, total, is_timed=True), generator.microseconds()
                    figures = ", ".join(f"p{each} {_at(samples, each):,.1f}" for each in _PERCENTILES)
                    report(f"{kind}, microseconds", contender, f"{figures}; {lost} lost")
                    panels[kind][contender] = [(each / 10, _at(samples, each / 10)) for each in range(1000)]
                generator.stop()
    run.plot("latency", panels, Axis("percentile"), Axis("microseconds", "log"), marker="")


def _watch(generator: Generator, rates: list[tuple[float, float]], over: threading.Event) -> None:
    launch = then = time.monotonic()
    before = 0
    while not over.wait(_POLL_SECONDS):
        sent, now = generator.sent, time.monotonic()
        rates.append((now - launch, (sent - before) / (now - then) / 1e6))
        before, then = sent, now


def cold_start(run: Run) -> None:
    """Traffic to 32,768 hosts is already waiting when the switch is launched."""
    curves: Curves = {}
    with generated(workloads.hosts()) as (rig, generator):
        for contender, (name, *options) in _CONTENDERS.items():
            generator.start()
            rates, over = list[tuple[float, float]](), threading.Event()
            threading.Thread(target=_watch, args=(generator, rates, over), daemon=True).start()
            with named(name, rig, *options):
                time.sleep(_WATCH_SECONDS)
                over.set()
                full = full_rate(generator, 0) / 1e6
            first, reached = (next(at for at, rate in rates if rate > least) for least in (0, full * _NEARLY))
            report("cold start", contender, f"first frame at {first:.2f} s, 90% of {full:.1f} Mpps at {reached:.2f} s")
            curves = {**curves, contender: rates}
    run.plot("cold-start", {"32,768 hosts": curves}, Axis("seconds from launch"), Axis("Mpps"), marker="")

"""Our side of a comparison: the real switch."""

from contextlib import ExitStack
from pathlib import Path

from p4vs._cache.cache import CacheSettings
from p4vs._captures.reading import SECOND
from p4vs._conntrack.table import Selection
from p4vs._p4runtime.program import builtin_program
from p4vs._switch.replay import playing
from p4vs._targets.launch import find_target
from p4vs._translation.translator import Translator
from tests.oracle.case import PORTS, Case, Sent
from tests.support.command import p4vs, read_pcap

_SILENCE = 60  # seconds, in which every megaflow is evicted
_MICROSECOND = SECOND // 10**6


def through_command(case: Case, folder: Path) -> list[Sent]:
    captures = case.write_captures(case.write_rules(folder))
    inputs = [word for port, path in captures.items() for word in ("--in", f"{port}={path}")]
    p4vs("replay", folder, *inputs, "--out", folder / "out", "--vlan-limit", case.vlan_limit)
    results: list[Sent] = [{} for _ in case.arrivals]
    for port in PORTS:
        for time, frame in read_pcap(folder / f"out/{port}.pcap"):
            results[time % 10**6].setdefault(port, []).append(frame)
    return results


class Replayer(ExitStack):
    """The switch and the player of `p4vs replay`, kept from case to case, since a start costs more than a case."""

    def __init__(self, target: str = "dpdk", compile_budget: int = 0, empty: Case | None = None) -> None:
        """The `empty` case gives the ports."""
        super().__init__()
        self._empty = empty or Case((), ())
        self._settings = CacheSettings(compile_budget=compile_budget)
        self._target, self._program = find_target(target), builtin_program(target)
        self._results: list[Sent] = []
        self._start()

    def _start(self) -> None:
        no_rules = self._empty.translator()
        self._player = self.enter_context(playing(self._target, self._program, no_rules, self._settings, self._note))
        self._second, self._has_tracked = 0, False

    def _note(self, time: int, port: int, frame: bytes) -> None:
        self._results[time % SECOND // _MICROSECOND].setdefault(port, []).append(frame)

    def run(self, case: Case) -> list[Sent]:
        translator = case.translator()
        self._results = [{} for _ in case.arrivals]
        try:
            self._begin_with(translator)
            self._has_tracked = any("ct(" in rule for rule in case.rules)
            shift = self._second + 1 - case.arrivals[0].second
            self._second = shift + case.arrivals[-1].second
            self._player.play(
                ((shift + second) * SECOND + index * _MICROSECOND, port, frame)
                for index, (second, port, frame) in enumerate(case.arrivals)
            )
        except Exception:
            self.close()
            self._start()
            raise
        return self._results

    def _begin_with(self, translator: Translator) -> None:
        """Not by a reload, which would keep what the last case learned."""
        controller = self._player.controller
        controller.cache.ahead.withdraw()
        self._second += _SILENCE
        self._player.play([(self._second * SECOND, PORTS[0], b"runt")])
        assert not controller.cache.megaflows
        if self._has_tracked:
            controller.connections.flush(Selection())
        controller.cache.translator = translator
        controller.cache.ahead.fill()

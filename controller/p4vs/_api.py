"""The public API, which `p4vs` exports. No private type may appear in it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from p4vs import _errors
from p4vs._answers.ct_states import parse_ct_state
from p4vs._answers.describing import Describer
from p4vs._answers.packets import SHORTEST_FRAME, Packet, framed, new_translator
from p4vs._answers.results import Megaflow, Problem, Rule, Trace
from p4vs._captures.reading import Capture
from p4vs._flow.slots import IN_PORT
from p4vs._megaflows.offline import OfflineCache
from p4vs._rules import pipeline as loaded
from p4vs._rules.load import load_pipeline, parse_packet, parse_pipeline
from p4vs._translation.frozen import RecirculationIds
from p4vs._translation.trace import trace
from p4vs._translation.trace_text import format_trace
from p4vs._translation.translator import Translator

T = TypeVar("T")


class Error(Exception):
    """Bad input. `problems` has each fault that has a place in a file."""

    def __init__(self, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.problems: tuple[Problem, ...] = tuple(problems)


@dataclass(frozen=True)
class Frame:
    """An Ethernet frame, and the number or name of the port that it comes in on."""

    port: int | str
    data: bytes = field(repr=False)


class Pipeline:
    """Rules that `load` or `loads` has read. Each call on them starts with a switch that has learned nothing."""

    _loaded: loaded.Pipeline
    _describer: Describer

    def __init__(self) -> None:
        raise TypeError("a Pipeline comes from p4vs.load or p4vs.loads")

    @cached_property
    def rules(self) -> Sequence[Rule]:
        return tuple(map(self._describer.rule, self._loaded.rules))

    @cached_property
    def warnings(self) -> Sequence[Problem]:
        return tuple(map(_problem, self._loaded.warnings))

    def trace(self, packet: str | Frame, *, ct_next: Iterable[str] = ()) -> Trace:
        """Follows one packet through all its passes. `ct_next` has the state that each `ct` gives in turn."""
        with _public_errors():
            states, one = _ct_states(ct_next), self._packet(packet)
            known = self._loaded.declared_ports or IN_PORT.get(one.flow) in self._loaded.ports
            translator = copy(self._tracer) if known else new_translator(self._loaded, [one])
            translator.recirculation = RecirculationIds()
            passes = trace(translator, one.flow, one.frame, states)
            return Trace(passes=tuple(map(self._describer.one_pass, passes)), text=format_trace(passes, self._loaded))

    def translate(self, packets: Iterable[str | Frame], *, ct_next: Iterable[str] = ()) -> Sequence[Megaflow]:
        """The megaflows that these packets leave in an empty cache, oldest first."""
        with _public_errors():
            parsed = list(map(self._packet, _several(packets, "packets")))
            cache = OfflineCache(new_translator(self._loaded, parsed), _ct_states(ct_next))
            for packet in parsed:
                cache.receive(packet.flow, packet.frame)
            return tuple(self._describer.megaflow(each.flow, each.translation, each.packets) for each in cache)

    @cached_property
    def _tracer(self) -> Translator:
        """Tracing learns nothing, so traces can share the tables, which are slow to build."""
        return new_translator(self._loaded, ())

    def _packet(self, packet: str | Frame) -> Packet:
        if isinstance(packet, str):
            return Packet(parse_packet(packet, self._loaded))
        if not isinstance(packet, Frame):
            raise TypeError(f"a packet is a str or a p4vs.Frame, not {type(packet).__name__}")
        return framed(bytes(packet.data), self._loaded.port_number(str(packet.port)) << IN_PORT.offset)


def load(path: str | os.PathLike[str], *, ports: str | os.PathLike[str] | None = None, vlan_limit: int = 1) -> Pipeline:
    """Reads a rule file, or a folder with flows.txt. `ports` is the path of a ports.txt."""
    source = os.fspath(path)
    with _public_errors():
        file = f"./{source}" if source == "-" else source  # not standard input
        return _pipeline(load_pipeline(file, None if ports is None else Path(ports), vlan_limit=_checked(vlan_limit)))


def loads(text: str, *, ports: str | None = None, vlan_limit: int = 1) -> Pipeline:
    """The same, from what the files would hold."""
    with _public_errors():
        return _pipeline(parse_pipeline(text, ports, vlan_limit=_checked(vlan_limit)))


def read_capture(path: str | os.PathLike[str], port: int | str) -> Iterator[Frame]:
    """The frames of a pcap or pcapng file in time order, without any that is too short to be Ethernet."""
    with _public_errors():
        capture = Capture(Path(path), 0)
    return (Frame(port, data) for _, _, data in capture if len(data) >= SHORTEST_FRAME)


def _pipeline(rules: loaded.Pipeline) -> Pipeline:
    pipeline = Pipeline.__new__(Pipeline)
    pipeline._loaded, pipeline._describer = rules, Describer(rules)
    return pipeline


def _checked(vlan_limit: int) -> int:
    if vlan_limit not in (1, 2):
        raise ValueError(f"vlan_limit is {vlan_limit!r}; it must be 1 or 2")
    return vlan_limit


def _several(items: Iterable[T], name: str) -> Iterable[T]:
    if isinstance(items, str):
        raise TypeError(f"{name} takes several, so put a single one in a list")
    return items


def _ct_states(texts: Iterable[str]) -> list[int]:
    return list(map(parse_ct_state, _several(texts, "ct_next")))


def _problem(problem: _errors.Problem) -> Problem:
    return Problem(file=problem.file, line=problem.line, column=problem.column, message=problem.message)


@contextmanager
def _public_errors() -> Iterator[None]:
    try:
        yield
    except _errors.P4vsError as error:
        problems = error.problems if isinstance(error, _errors.LoadError) else ()
        raise Error(str(error), list(map(_problem, problems))) from None

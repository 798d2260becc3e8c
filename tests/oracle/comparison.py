"""Runs a case on both sides, and says how they differ."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from p4vs._errors import P4vsError
from tests.oracle.case import Case, Sent
from tests.oracle.peer import Peer
from tests.oracle.shrink import shrink


class Difference(NamedTuple):
    kind: str  # "frames", or the name of an error; shrinking keeps to it
    detail: str
    index: int | None = None  # of the first frame that was treated differently


@dataclass
class Tally:
    cases: int = 0
    cases_with_output: int = 0
    frames_in: int = 0
    frames_out: int = 0

    def add(self, results: list[Sent]) -> None:
        self.cases += 1
        self.cases_with_output += any(results)
        self.frames_in += len(results)
        self.frames_out += sum(len(frames) for sent in results for frames in sent.values())


class Comparison:
    def __init__(self, peer: Peer, ours: Callable[[Case], list[Sent]], tally: Tally | None = None) -> None:
        self._peer, self._ours, self._tally = peer, ours, tally or Tally()

    def check(self, case: Case) -> Difference | None:
        expected = self._peer.run(case)
        difference = self._against(case, expected)
        self._tally.add(expected)
        return difference

    def explain(self, case: Case, difference: Difference) -> str:
        """The least of the case that still differs in that way, and how it does."""
        if difference.index is not None:
            case = replace(case, arrivals=case.arrivals[: difference.index + 1])

        def still_differs(smaller: Case) -> bool:
            nonlocal difference
            if not smaller.arrivals or (difference.kind != "refusal" and _lacks_a_prerequisite(smaller)):
                return False
            try:
                found = self._against(smaller, self._peer.run(smaller))
            except ValueError:  # what was cut was needed
                return False
            if not found or found.kind != difference.kind:
                return False
            difference = found
            return True

        return f"{shrink(case, still_differs)}\n{difference.detail}"

    def _against(self, case: Case, expected: list[Sent]) -> Difference | None:
        try:
            actual = self._ours(case)
        except P4vsError as error:
            return Difference("refusal", f"p4vs refuses: {error}")
        except Exception as error:
            return Difference(type(error).__name__, traceback.format_exc(limit=-3))
        for index, (theirs, ours) in enumerate(zip(expected, actual, strict=True)):
            if theirs != ours:
                return Difference("frames", f"frame {index}:\n{_listing(theirs, ours)}", index)
        return None


def _lacks_a_prerequisite(case: Case) -> bool:
    try:
        pipeline = replace(case, groups=()).pipeline()
    except P4vsError:
        return True
    return any(warning.kind == "weakened" for warning in pipeline.warnings)


def _listing(theirs: Sent, ours: Sent) -> str:
    """For the first port that differs."""
    port = min(port for port in {*theirs, *ours} if theirs.get(port) != ours.get(port))
    return "\n".join(
        f"  {side} to {port}: {' '.join(frame.hex() for frame in sent.get(port, ())) or 'nothing'}"
        for side, sent in (("ovs ", theirs), ("p4vs", ours))
    )

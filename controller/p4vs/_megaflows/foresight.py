"""Guesses the later passes of a packet that has missed, so that one upcall serves for all of them.

A wrong guess costs a megaflow that goes idle. It is as right for its own packets as any other.
"""

from collections.abc import Callable, Iterator
from itertools import repeat

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._translation.passes import FIRST_PACKET, Pass, next_passes
from p4vs._translation.translator import Translation, Translator

_MOST_GUESSES = 16  # for one packet
_STATE, _HASH = s.SLOTS["ct_state"], s.SLOTS["dp_hash"].mask
_KEPT_BETWEEN_ZONES = p.CT_TRK | p.CT_NEW | p.CT_EST | p.CT_RPL


def foresee(
    translator: Translator, flow: int, translation: Translation, is_covered: Callable[[int], bool]
) -> Iterator[tuple[int, Translation]]:
    state = _STATE.get(flow) & _KEPT_BETWEEN_ZONES
    states = repeat(state if state & p.CT_EST else FIRST_PACKET)
    waiting = list(next_passes(Pass(flow), translation.replicas, states))
    for _ in range(_MOST_GUESSES):
        if not waiting:
            return
        later = waiting.pop()
        if later.flow & _HASH or is_covered(later.flow):  # the datapath's hash is not to be guessed
            continue
        guess = translator.translate(later.flow)
        if not guess.error and translator.can_cache(guess):
            yield later.flow, guess
            waiting += next_passes(later, guess.replicas, states)

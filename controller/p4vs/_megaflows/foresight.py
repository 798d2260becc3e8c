"""Guesses the later passes of a packet that has missed, so that one upcall serves for all of them.

A wrong guess costs a megaflow that goes idle. It is as right for its own packets as any other.
"""

from collections.abc import Callable, Iterator
from itertools import repeat

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._megaflows.batch import Batch
from p4vs._translation.passes import FIRST_PACKET, Pass, next_passes
from p4vs._translation.translator import Translation, Translator

_MOST_GUESSES = 16  # for one packet
_STATE, _HASH = s.SLOTS["ct_state"], s.SLOTS["dp_hash"].mask
_KEPT_BETWEEN_ZONES = p.CT_TRK | p.CT_NEW | p.CT_EST | p.CT_RPL


def foresee(
    translator: Translator, batch: Batch, flow: int, translation: Translation, is_covered: Callable[[int], bool]
) -> Iterator[tuple[int, Translation]]:
    """Those that are neither covered nor in the batch, which they join."""
    state = _STATE.get(flow) & _KEPT_BETWEEN_ZONES
    states = repeat(state if state & p.CT_EST else FIRST_PACKET)
    waiting = list(next_passes(Pass(flow), translation.replicas, states))
    for _ in range(_MOST_GUESSES):
        if not waiting:
            return
        later = waiting.pop()
        if later.flow & _HASH:  # the datapath's hash is not to be guessed
            continue
        if (guess := batch.find(later.flow)) is None:
            if is_covered(later.flow):
                continue
            guess = translator.translate(later.flow)
            if guess.error or not translator.can_cache(guess):
                continue
            batch.keep(later.flow, guess)
            yield later.flow, guess
        waiting += next_passes(later, guess.replicas, states)

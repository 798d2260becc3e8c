"""Translates a megaflow of which only the match is known, and not the packet that it was learned from."""

from p4vs._flow.slots import SLOTS
from p4vs._translation.handlers import run
from p4vs._translation.translator import Translation, Translator, conclude
from p4vs._translation.traversal import Traversal

_RECIRC_ID = SLOTS["recirc_id"].mask


def translate_within(translator: Translator, flow: int, mask: int) -> Translation:
    """The mask's bits count as read already, so it reads others only if those prove too little."""
    frozen = translator.frozen_state(flow)
    if flow & _RECIRC_ID and frozen is None:
        return translator.translate(flow)
    state = Traversal(translator, flow, frozen)
    state.unread &= ~mask
    run(state, frozen)
    return conclude(state)

"""The translations of one batch of upcalls. Its packets missed together, and often for the same megaflow."""

from collections.abc import Callable

from p4vs._flow.slots import bits_of
from p4vs._translation.translator import Translation

_IN_EVERY_MASK = bits_of("in_port", "recirc_id")
_WORTH_KEEPING = 4  # lookups; fewer are made again as quickly as they are found


class Batch:
    """It is right only while no table changes."""

    def __init__(self, translate: Callable[[int], Translation]) -> None:
        self._translate = translate
        self._by_place: dict[int, dict[int, dict[int, Translation]]] = {}

    def find(self, flow: int) -> Translation | None:
        if self._by_place and (by_mask := self._by_place.get(flow & _IN_EVERY_MASK)):
            for mask, translations in by_mask.items():
                if translation := translations.get(flow & mask):
                    return translation
        return None

    def keep(self, flow: int, translation: Translation) -> None:
        if (mask := translation.mask) and not (translation.error or translation.lessons):
            self._by_place.setdefault(flow & _IN_EVERY_MASK, {}).setdefault(mask, {})[flow & mask] = translation

    def translate(self, flow: int) -> Translation:
        if (translation := self.find(flow)) is None:
            translation = self._translate(flow)
            if len(translation.steps) >= _WORTH_KEEPING:
                self.keep(flow, translation)
        return translation

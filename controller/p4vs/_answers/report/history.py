"""How the cache filled, in a bounded number of samples however many packets there are."""

from typing import NamedTuple

_MOST_SAMPLES = 160


class Sample(NamedTuple):
    """The totals after one packet."""

    packets: int = 0
    hits: int = 0
    megaflows: int = 0
    masks: int = 0
    seconds: float = 0  # since the first packet


class History:
    def __init__(self) -> None:
        self.latest = Sample()
        self._kept: list[Sample] = []
        self._stride = 1

    def record(self, hit: bool, megaflows: int, masks: int, seconds: float) -> None:
        self.latest = Sample(self.latest.packets + 1, self.latest.hits + hit, megaflows, masks, seconds)
        if self.latest.packets % self._stride == 0:
            self._kept.append(self.latest)
            if len(self._kept) == _MOST_SAMPLES:
                self._kept, self._stride = self._kept[1::2], 2 * self._stride

    def samples(self) -> list[Sample]:
        return self._kept if self.latest.packets % self._stride == 0 else [*self._kept, self.latest]

"""Our side of a comparison with no target: the controller translates each pass and runs its actions."""

from collections.abc import Iterator

from p4vs._flow.frame import extract
from p4vs._learning.change import Change
from p4vs._megaflows.reloading import take_over
from p4vs._translation.execute import sent_frame
from p4vs._translation.passes import Pass, next_passes
from p4vs._translation.replicas import Hash, Replica, Through
from p4vs._translation.translator import Translation, Translator
from tests.oracle.case import PORTS, Case, Sent


def through_controller(case: Case) -> list[Sent]:
    """It has no connection table, so it cannot stand in for `ct`."""
    switch = Switch(Translator(case.pipeline()), case.arrivals[0].second)
    return [switch.forward(*arrival) for arrival in case.arrivals]


class Switch:
    """It keeps megaflows, so that one that is too wide shows, and forgets them all whenever anything changes."""

    def __init__(self, translator: Translator, now: int, keeps_megaflows: bool = True) -> None:
        self._translator, self._now, self._keeps_megaflows = translator, now, keeps_megaflows
        self._megaflows: list[tuple[int, Translation]] = []
        translator.memory.start(now)

    def change_rules(self, translator: Translator) -> None:
        take_over(self._translator, translator, self._now)
        self._translator = translator
        self._megaflows.clear()

    def forward(self, second: int, in_port: int, frame: bytes) -> Sent:
        if second != self._now:
            self._now = second
            self._translator.memory.expire(second)
            self._megaflows.clear()
        sent: Sent = {}
        for port, copy in self._receive(Pass(extract(frame, in_port), frame)):
            sent.setdefault(port, []).append(copy)
        return sent

    def _receive(self, packet: Pass) -> Iterator[tuple[int, bytes]]:
        return self._run(packet, self._look_up(packet.flow).replicas)

    def _look_up(self, flow: int) -> Translation:
        translation = next((each for first, each in self._megaflows if not (first ^ flow) & each.mask), None)
        if translation is None:
            translation = self._translator.translate(flow)
            if self._keeps_megaflows and self._translator.can_cache(translation):
                self._megaflows.append((flow, translation))
            else:
                self._megaflows.clear()
        self._translator.note_packet(translation.steps, translation.lessons, self._now, Change())
        return translation

    def _run(self, packet: Pass, replicas: tuple[Replica, ...]) -> Iterator[tuple[int, bytes]]:
        for replica in replicas:
            if replica.port in PORTS:
                yield replica.port, sent_frame(packet.frame, replica)
            elif isinstance(replica.end, Through) and not isinstance(replica.end.stage, Hash):
                yield from self._run(packet._replace(frame=sent_frame(packet.frame, replica)), replica.end.then)
            else:
                for again in next_passes(packet, (replica,), iter(())):
                    yield from self._receive(again)

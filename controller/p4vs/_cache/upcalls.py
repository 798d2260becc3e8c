"""A packet that missed: its flow, and the packet-outs that send it on its way."""

from collections.abc import Iterator

from finsy.proto import p4r

from p4vs._cache.action_lists import ActionList
from p4vs._cache.messages import Messages, Upcall
from p4vs._flow.frame import extract
from p4vs._translation.execute import apply_rewrite
from p4vs._translation.replicas import Replica

_DROP = 0  # no action list has this id


class Upcalls:
    def __init__(self, messages: Messages) -> None:
        self._messages = messages

    def flow_of(self, upcall: Upcall) -> int | None:
        """None if it came from no port of ours."""
        port = self._messages.ports.to_openflow.get(upcall.datapath_port)
        return None if port is None else extract(upcall.frame, port)

    def resume(self, upcall: Upcall, actions: ActionList | None) -> p4r.StreamMessageRequest:
        """Has the target run an action list on the packet, or drop it, and release what waits behind it."""
        return self._messages.resume(upcall, actions.id if actions else _DROP)

    def execute(self, upcall: Upcall, replicas: tuple[Replica, ...]) -> Iterator[p4r.StreamMessageRequest]:
        """Runs the actions here, for what the target cannot do or has no room for."""
        for replica in replicas:
            frame = apply_rewrite(upcall.frame, replica.rewrite)
            yield self._messages.send(frame, self._messages.ports.output(replica.port))
        yield self.resume(upcall, None)

"""Changes that are applied together or not at all: one message's, or a bundle's."""

from collections.abc import Callable

from p4vs._openflow.session import Session, Step
from p4vs._openflow.switch import Switch
from p4vs._rules.rule import Rule
from p4vs._translation.editing import Edit
from p4vs._wire.messages import Request


class Transaction(Edit):
    def __init__(self, switch: Switch, session: Session) -> None:
        super().__init__(switch.bridge, switch.clock())
        self.switch, self.session = switch, session
        self.afterwards: list[Callable[[], object]] = []  # for what cannot be undone
        self.xids: dict[Rule, int] = {}  # of the request that changed each
        self.overwritten: list[Rule] = []  # the copies, in its events, of rules that an add took the place of

    def run(self, request: Request, step: Step) -> None:
        known = len(self.events)
        step(self)
        if self.session.monitors:
            self.xids.update((event.rule, request.xid) for event in self.events[known:])

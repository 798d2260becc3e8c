"""Which function answers each kind of request."""

from collections.abc import Callable

from p4vs._openflow.agent import Agent
from p4vs._openflow.session import Session, Step
from p4vs._openflow.switch import Work
from p4vs._wire.messages import Request

Handler = Callable[[Agent, Session, Request], Work | bytes | None]
Change = Callable[[Agent, Session, Request], Step]  # it reads the request at once, and the step is run later

HANDLERS: dict[str, Handler] = {}
CHANGES: dict[str, Change] = {}


def answers(*kinds: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def changes(*kinds: str) -> Callable[[Change], Change]:
    """For what a secondary may not ask, and a bundle can hold."""

    def register(change: Change) -> Change:
        CHANGES.update(dict.fromkeys(kinds, change))
        return change

    return register

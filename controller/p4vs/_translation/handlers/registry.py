"""Which function runs each action. A handler returns True if it changed which actions run next."""

from collections.abc import Callable
from typing import Any, TypeVar

from p4vs._rules.actions import Action
from p4vs._translation.traversal import Traversal

Handler = Callable[[Traversal, Any], bool | None]
_Handler = TypeVar("_Handler", bound=Handler)

HANDLERS: dict[type[Action], Handler] = {}


def handles(*kinds: type[Action]) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register

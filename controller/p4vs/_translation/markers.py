"""Actions that no rule holds. Translation puts them among a rule's own, to mark where something ends or resumes."""

from dataclasses import dataclass, field

from p4vs._rules.actions import Action
from p4vs._rules.groups import Bucket
from p4vs._translation.replicas import Truncate


class Marker(Action):
    __slots__ = ()


class RunActionSet(Marker):
    __slots__ = ()


class CloseScope(Marker):
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class RunBucket(Marker):
    group_id: int
    bucket: Bucket


@dataclass(frozen=True, slots=True)
class ResumeRule(Marker):
    """The actions that follow were left over from this rule by an earlier pass."""

    table: int
    cookie: int
    file: str = field(compare=False, repr=False)
    line: int = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class SendByWiring(Marker):
    port: int
    end: Truncate | None


@dataclass(frozen=True, slots=True)
class SendByHash(Marker):
    """To the member of this port's bond that the datapath's hash picks."""

    port: int
    end: Truncate | None


@dataclass(frozen=True, slots=True)
class Departed(Marker):
    """A copy has left by this port, which a mirror may select."""

    port: int


RUN_ACTION_SET, CLOSE_SCOPE = RunActionSet(), CloseScope()

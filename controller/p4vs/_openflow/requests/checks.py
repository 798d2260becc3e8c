"""What is wrong with an action list, as the error that OpenFlow has for it."""

from collections.abc import Iterator
from typing import NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow.field_names import Subfield
from p4vs._flow.slots import SLOTS
from p4vs._recent import recently_cached
from p4vs._rules import actions as a
from p4vs._rules.consistency import check_actions
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.placement import check_placement, fits_action_set
from p4vs._rules.rule import LAST_TABLE, Rule
from p4vs._wire.errors import Error, RefusedError, require

_OPTIONS = SLOTS["tun_options"]


class Needs(NamedTuple):
    """What must exist for some actions to be accepted."""

    groups: frozenset[int]
    meters: frozenset[int]
    options: frozenset[int]

    def check(self, pipeline: Pipeline) -> None:
        require(self.groups <= pipeline.groups.keys(), Error.BAD_OUT_GROUP)
        require(self.meters <= pipeline.meters.keys(), Error.INVALID_METER)
        require(self.options <= pipeline.tlv_map.keys(), Error.UNMAPPED_OPTION)


NOTHING = Needs(frozenset(), frozenset(), frozenset())


def _options_in(action: object) -> Iterator[int]:
    for role in ("source", "destination", "field"):
        operand = getattr(action, role, None)
        option = getattr(operand.field if isinstance(operand, Subfield) else operand, "option", None)
        if option is not None:
            yield option
    for spec in action.specs if isinstance(action, a.Learn) else ():
        yield from _options_in(spec)


def needs_of(actions: tuple[a.Action, ...]) -> Needs:
    every = list(a.walk(actions))
    return Needs(
        frozenset(each.group_id for each in every if isinstance(each, a.Group)),
        frozenset(each.meter_id for each in every if isinstance(each, a.Meter)),
        frozenset(option for each in every for option in _options_in(each)),
    )


def options_matched(rule: Rule) -> frozenset[int]:
    present = _OPTIONS.get(rule.mask) if rule.mask >> _OPTIONS.offset else 0
    return frozenset(option for option in range(present.bit_length()) if present >> option & 1)


def check_order(actions: tuple[a.Action, ...], inside: str = "") -> None:
    try:
        check_placement(actions, inside)
    except P4vsError as error:
        every = list(a.walk(actions))
        written = (inner for each in every if isinstance(each, a.WriteActions) for inner in each.actions)
        require(all(map(fits_action_set, written)), Error.BAD_ACTION)
        code = Error.BAD_CONJUNCTION if a.Conjunction in map(type, every) else Error.UNSUPPORTED_ORDER
        raise RefusedError(code, str(error)) from None


@recently_cached
def checked(actions: tuple[a.Action, ...], table: int, promise: int, strict: bool) -> Needs:
    """`promise` is what the match says of a packet. OpenFlow 1.0 is not `strict` about prerequisites."""
    check_order(actions)
    for action in actions:
        require(not isinstance(action, a.GotoTable) or table < action.table <= LAST_TABLE, Error.BAD_GOTO_TABLE)
    try:
        check_actions(actions, table, promise, strict)
    except P4vsError as error:
        raise RefusedError(Error.MATCH_INCONSISTENT, str(error)) from None
    return needs_of(actions)

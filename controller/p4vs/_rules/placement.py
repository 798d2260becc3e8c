"""Where each action may stand: the order of instructions, and what can be nested in what."""

from itertools import pairwise

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted
from p4vs._rules import actions as a

_INSTRUCTION_ORDER: dict[type[a.Action], int] = {
    a.ClearActions: 1,
    a.WriteActions: 2,
    a.WriteMetadata: 3,
    a.GotoTable: 4,
}
_HOLDERS: dict[type[a.Action], str] = {a.Ct: "ct", a.Clone: "clone", a.WriteActions: "write_actions"}
_CONNECTION_FIELDS = ("ct_mark", "ct_label")
_IN_ACTION_SETS = (
    *(a.PopVlan, a.PopMpls, a.PushMpls, a.PushVlan, a.DecTtl, a.DecMplsTtl),
    *(a.SetField, a.Load, a.Move, a.Modify, a.SetQueue, a.SetTunnel),
    *(a.Group, a.Output, a.Resubmit, a.Ct, a.CtClear),
)


def fault(action: a.Action, complaint: str) -> P4vsError:
    return P4vsError(f"{quoted(str(action))} {complaint}").within(str(action))


def fits_action_set(action: a.Action) -> bool:
    return action.is_output if isinstance(action, a.Controller) else isinstance(action, _IN_ACTION_SETS)


def check_placement(actions: tuple[a.Action, ...], inside: str = "") -> None:
    """`inside` names what holds the list, unless a rule does."""
    kinds = set(map(type, actions))
    if a.Conjunction in kinds:
        for action in actions:
            if inside or not isinstance(action, (a.Conjunction, a.Note)):
                raise fault(action, "cannot stand there; a rule with a conjunction has only conjunctions and notes")
    if not kinds.isdisjoint(_INSTRUCTION_ORDER):
        _check_instructions(actions, inside)
    for action in actions:
        if inside and inside != "a bucket" and isinstance(action, a.Meter):
            raise fault(action, f"cannot stand inside {inside}; put it first in the rule")
        if (_field_written(action) in _CONNECTION_FIELDS) != (inside == "ct"):
            raise fault(action, "cannot stand there; ct(exec(...)) writes ct_mark and ct_label, and nothing else does")
        if inside == "write_actions" and not fits_action_set(action):
            raise fault(action, "cannot be in an action set; put it before write_actions")
        if action.nested:
            check_placement(action.nested, _HOLDERS[type(action)])


def _check_instructions(actions: tuple[a.Action, ...], inside: str) -> None:
    if inside:
        instruction = next(action for action in actions if type(action) in _INSTRUCTION_ORDER)
        raise fault(instruction, f"is an instruction, so cannot stand inside {inside}; use resubmit or set_field")
    for before, after in pairwise(actions):
        rank = _INSTRUCTION_ORDER.get(type(before), 0)
        if rank and rank >= _INSTRUCTION_ORDER.get(type(after), 0):
            order = "other actions, then one each of clear_actions, write_actions, write_metadata and goto_table"
            raise fault(after, f"cannot follow {quoted(str(before))}; the order is {order}")


def _field_written(action: a.Action) -> str:
    if isinstance(action, a.SetField):
        return action.field.name
    return action.destination.field.name if isinstance(action, (a.Load, a.Move)) else ""

"""Refuses the action lists that Open vSwitch refuses for a given match."""

from itertools import pairwise

from p4vs._errors import P4vsError
from p4vs._flow import fields as f
from p4vs._flow import slots as s
from p4vs._flow.words import quoted
from p4vs._rules import actions as a
from p4vs._rules.rule import LAST_TABLE

# The bits of a match that the answer depends on.
DECIDING_BITS = s.ETH_TYPE.mask | s.NW_PROTO.mask | s.FRAG_LATER | s.VLAN_PRESENT

_INSTRUCTION_ORDER: dict[type[a.Action], int] = {a.WriteMetadata: 1, a.GotoTable: 2}
_ENCODED_AS_LOADS = ("nw_ecn", "nw_ttl")  # so their mod_* actions need prerequisites as a load does


def check_actions(actions: tuple[a.Action, ...], table: int, match_value: int) -> None:
    for before, after in pairwise(actions):
        rank = _INSTRUCTION_ORDER.get(type(before), 0)
        if rank and rank >= _INSTRUCTION_ORDER.get(type(after), 0):
            raise P4vsError(
                f"{quoted(str(after))} cannot follow {quoted(str(before))};"
                " the order is other actions, one write_metadata, one goto_table"
            )
    checker = _Checker(table, match_value)
    for action in actions:
        checker.check(action)
    # Only OpenFlow 1.0 lets an action go without its prerequisite, and it has no push_vlan.
    if checker.excused and any(isinstance(action, a.PushVlan) for action in actions):
        raise checker.excused


class _Checker:
    """Follows what the match and the actions so far promise about a packet."""

    def __init__(self, table: int, match_value: int) -> None:
        self._table = table
        self._promised = match_value
        self._inner_tag = False
        self.excused: P4vsError | None = None

    def check(self, action: a.Action) -> None:
        match action:
            case a.GotoTable(table) if not self._table < table <= LAST_TABLE:
                raise P4vsError(
                    f"{quoted(str(action))} must name a table after {self._table}, up to {LAST_TABLE};"
                    " resubmit can go back"
                )
            case a.SetField(field, value, _):
                self._check_write(action, field, value)
            case a.Load(value, destination):
                self._check_write(action, destination.field, value << destination.start)
            case a.Move(source, destination):
                self._require(action, source.field.prerequisite)
                self._require(action, destination.field.prerequisite)
            case a.OutputToField(source):
                self._require(action, source.field.prerequisite)
            case a.ModifyVlan(name):
                if name.startswith("set_"):
                    self._prefer(action, f.IS_TAGGED)
                self._set_tagged(True)
            case a.ModifyPort():
                self._prefer(action, f.HAS_PORTS)
            case a.Modify(_, field):
                (self._require if field.name in _ENCODED_AS_LOADS else self._prefer)(action, field.prerequisite)
            case a.DecTtl():
                self._prefer(action, f.IS_IP)
            case a.PushVlan():
                if self._inner_tag:
                    raise P4vsError(f"{quoted(str(action))} would make a third VLAN tag; a packet can have two")
                self._inner_tag = f.IS_TAGGED.holds(self._promised)
                self._set_tagged(True)
            case a.PopVlan():
                self._prefer(action, f.IS_TAGGED)
                self._set_tagged(self._inner_tag)
                self._inner_tag = False

    def _check_write(self, action: a.Action, field: f.Field, value: int) -> None:
        self._require(action, f.IS_TAGGED if field.name == "vlan_vid" else field.prerequisite)
        if field.name == "vlan_tci":
            self._set_tagged(f.IS_TAGGED.holds(value << field.offset))

    def _set_tagged(self, tagged: bool) -> None:
        self._promised = self._promised & ~s.VLAN_PRESENT | (s.VLAN_PRESENT if tagged else 0)

    def _require(self, action: a.Action, prerequisite: f.Prerequisite) -> None:
        if not prerequisite.holds(self._promised):
            raise _lacking(action, prerequisite)

    def _prefer(self, action: a.Action, prerequisite: f.Prerequisite) -> None:
        if not prerequisite.holds(self._promised):
            self.excused = self.excused or _lacking(action, prerequisite)


def _lacking(action: a.Action, prerequisite: f.Prerequisite) -> P4vsError:
    return P4vsError(f"{quoted(str(action))} lacks its prerequisite; the rule must match {prerequisite.advice}")

"""Refuses the action lists that Open vSwitch refuses for a given match."""

from collections.abc import Callable
from typing import Any

from p4vs._errors import P4vsError
from p4vs._flow import fields as f
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.field_names import Subfield
from p4vs._flow.match import kind_of
from p4vs._rules import actions as a
from p4vs._rules.placement import fault
from p4vs._rules.rule import LAST_TABLE

_CT_STATE = s.SLOTS["ct_state"]
_CONNECTED, _INVALID = p.CT_NEW << _CT_STATE.offset, p.CT_INV << _CT_STATE.offset
_PROMISING_BITS = s.FRAG_LATER | s.VLAN_PRESENT
_ENCODED_AS_LOADS = ("nw_ecn", "nw_ttl")  # so their mod_* actions need prerequisites as a load does
_HELPER_NEEDS = {"ftp": f.IS_TCP, "tftp": f.IS_UDP}


def promise_of(value: int, mask: int) -> int:
    """A flow that meets exactly the prerequisites that this match meets."""
    promise = kind_of(value) | value & _PROMISING_BITS
    if value & _CT_STATE.mask:
        state = _CT_STATE.get(value)
        if state & ~(p.CT_TRK | p.CT_INV) or (state == p.CT_TRK and mask & _INVALID):
            promise |= _CONNECTED
        promise |= value & _INVALID
    return promise


def check_actions(actions: tuple[a.Action, ...], table: int, promise: int, strict: bool = False) -> None:
    checker = _Checker(table, promise)
    checker.check_all(actions)
    # Only OpenFlow 1.0 lets an action go without its prerequisite, and it has no push_vlan.
    if checker.excused and (strict or any(isinstance(action, a.PushVlan) for action in actions)):
        raise checker.excused


class _Checker:
    """Follows what the match and the actions so far promise about a packet."""

    def __init__(self, table: int, promise: int) -> None:
        self._table = table
        self._promised = promise
        self._inner_tag = False
        self.excused: P4vsError | None = None

    def check_all(self, actions: tuple[a.Action, ...]) -> None:
        for action in actions:
            if check := _CHECKS.get(type(action)):
                check(self, action)

    def nested(self, action: a.Action) -> None:
        before = self._promised, self._inner_tag
        self.check_all(action.nested)
        self._promised, self._inner_tag = before

    def goto_table(self, action: a.GotoTable) -> None:
        if not self._table < action.table <= LAST_TABLE:
            raise fault(action, f"must name a table after {self._table}, up to {LAST_TABLE}; resubmit can go back")

    def resubmit(self, action: a.Resubmit) -> None:
        if action.ct:
            self.require(action, f.HAS_CONNECTION)

    def set_field(self, action: a.SetField) -> None:
        self._write(action, action.field, action.value)

    def load(self, action: a.Load) -> None:
        self._write(action, action.destination.field, action.value << action.destination.start)

    def subfields(self, action: a.Action) -> None:
        for role in ("source", "destination"):
            if subfield := getattr(action, role, None):
                self.require(action, subfield.field.prerequisite)

    def modify(self, action: a.Modify) -> None:
        (self.require if action.field.name in _ENCODED_AS_LOADS else self.prefer)(action, action.field.prerequisite)

    def modify_vlan(self, action: a.ModifyVlan) -> None:
        if action.name.startswith("set_"):
            self.prefer(action, f.IS_TAGGED)
        self._set_tagged(True)

    def push_vlan(self, action: a.PushVlan) -> None:
        if self._inner_tag:
            raise fault(action, "would make a third VLAN tag; a packet can have two")
        self._inner_tag = f.IS_TAGGED.holds(self._promised)
        self._set_tagged(True)

    def pop_vlan(self, action: a.PopVlan) -> None:
        self.prefer(action, f.IS_TAGGED)
        self._set_tagged(self._inner_tag)
        self._inner_tag = False

    def push_mpls(self, action: a.PushMpls) -> None:
        self._promised = self._promised & ~(s.ETH_TYPE.mask | s.NW_PROTO.mask) | action.eth_type << s.ETH_TYPE.offset

    def pop_mpls(self, action: a.PopMpls) -> None:
        self.prefer(action, f.IS_MPLS)
        self._promised = self._promised & ~s.ETH_TYPE.mask | action.eth_type << s.ETH_TYPE.offset

    def ct(self, action: a.Ct) -> None:
        zone = action.zone
        version = action.nat.ip_version if action.nat and isinstance(zone, int) else 0  # as Open vSwitch checks it
        self.require(action, {0: f.IS_IP, 4: f.IS_IPV4, 6: f.IS_IPV6}[version])
        self.require(action, _HELPER_NEEDS.get(action.alg, f.ALWAYS))
        if action.commit and self._promised & _INVALID:
            raise fault(action, "cannot commit an invalid packet; remove +inv from the match")
        if isinstance(zone, Subfield):
            self.require(action, zone.field.prerequisite)
        self.nested(action)

    def learn(self, action: a.Learn) -> None:
        value = mask = 0  # of the new rule, as far as constants give it
        for spec in action.specs:
            if isinstance(spec.source, Subfield):
                self.require(action, spec.source.field.prerequisite)
            if isinstance(spec, a.LearnOutput):
                continue
            target = spec.destination
            if not target.field.prerequisite.holds(promise_of(value, mask)):
                needs = target.field.prerequisite.advice
                raise fault(action, f"uses {target.field.name}, so must first make the new rule match {needs}")
            if isinstance(spec, a.LearnMatch) and isinstance(spec.source, int):
                more_value, more_mask = target.field.place(spec.source << target.start, target.mask)
                value, mask = value & ~more_mask | more_value, mask | more_mask

    def require(self, action: a.Action, prerequisite: f.Prerequisite) -> None:
        if not prerequisite.holds(self._promised):
            raise _lacking(action, prerequisite)

    def prefer(self, action: a.Action, prerequisite: f.Prerequisite) -> None:
        if not prerequisite.holds(self._promised):
            self.excused = self.excused or _lacking(action, prerequisite)

    def _write(self, action: a.Action, field: f.Field, value: int) -> None:
        self.require(action, f.IS_TAGGED if field.name == "vlan_vid" else field.prerequisite)
        if field.name == "vlan_tci":
            self._set_tagged(f.IS_TAGGED.holds(value << field.offset))

    def _set_tagged(self, tagged: bool) -> None:
        self._promised = self._promised & ~s.VLAN_PRESENT | (s.VLAN_PRESENT if tagged else 0)


def _lacking(action: a.Action, prerequisite: f.Prerequisite) -> P4vsError:
    return fault(action, f"lacks its prerequisite; the rule must match {prerequisite.advice}")


_CHECKS: dict[type[a.Action], Callable[[_Checker, Any], None]] = {
    **dict.fromkeys((a.Move, a.OutputToField, a.Push, a.Pop, a.Bundle, a.Multipath), _Checker.subfields),
    a.Clone: _Checker.nested,
    a.WriteActions: _Checker.nested,
    a.GotoTable: _Checker.goto_table,
    a.Resubmit: _Checker.resubmit,
    a.SetField: _Checker.set_field,
    a.Load: _Checker.load,
    a.Modify: _Checker.modify,
    a.ModifyVlan: _Checker.modify_vlan,
    a.ModifyPort: lambda checker, action: checker.prefer(action, f.HAS_PORTS),
    a.PushVlan: _Checker.push_vlan,
    a.PopVlan: _Checker.pop_vlan,
    a.DecTtl: lambda checker, action: checker.prefer(action, f.IS_IP),
    a.PushMpls: _Checker.push_mpls,
    a.PopMpls: _Checker.pop_mpls,
    a.DecMplsTtl: lambda checker, action: checker.prefer(action, f.IS_MPLS),
    a.FinTimeout: lambda checker, action: checker.prefer(action, f.IS_TCP),
    a.Ct: _Checker.ct,
    a.Learn: _Checker.learn,
}

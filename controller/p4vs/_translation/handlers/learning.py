"""`learn` and `fin_timeout`. They only say what is to change: the packet that teaches does not see the result."""

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import slots as s
from p4vs._learning import lessons
from p4vs._learning.lessons import LearnedRule, ShorterTimeouts
from p4vs._learning.memory import MAX_LEARNED_RULES
from p4vs._rules import actions as a
from p4vs._rules.rule import Rule
from p4vs._translation.handlers.registry import handles
from p4vs._translation.traversal import Traversal

_LEARNABLE_PORTS = (ports.IN_PORT, ports.FLOOD, ports.LOCAL, ports.ALL)
_WIDE_IN_PORT = f.FIELDS_BY_NAME["in_port_oxm"]
_FIN, _RST = (flag << s.SLOTS["tcp_flags"].offset for flag in (0x001, 0x004))


def _new_rule(state: Traversal, learn: a.Learn) -> Rule:
    value = mask = 0
    actions: list[a.Action] = []
    if learn.fin_idle_timeout or learn.fin_hard_timeout:
        actions.append(a.FinTimeout(learn.fin_idle_timeout, learn.fin_hard_timeout))
    for spec in learn.specs:
        operand = spec.source if isinstance(spec.source, int) else state.read_subfield(spec.source)
        if isinstance(spec, a.LearnLoad):
            actions.append(a.Load(operand, spec.destination))
        elif isinstance(spec, a.LearnMatch):
            field, start = spec.destination.field, spec.destination.start
            if not field.maskable and spec.destination.width < field.text_width:
                continue  # Open vSwitch takes anything but whole bytes for a mask, and leaves the field out
            operand = ports.narrow(operand) if field is _WIDE_IN_PORT else operand << start
            bits, where = field.place(operand, spec.destination.mask)
            value, mask = value & ~where | bits, mask | where
        elif operand < ports.FIRST_RESERVED or operand in _LEARNABLE_PORTS:
            actions.append(a.Output(operand))
    teacher = state.frames[-1][2]
    return Rule(
        learn.table,
        learn.priority,
        value,
        mask,
        tuple(actions),
        teacher.file if teacher else "",
        teacher.line if teacher else 0,
        learn.cookie,
        flags=("send_flow_rem",) if learn.send_flow_rem else (),
        idle_timeout=learn.idle_timeout,
        hard_timeout=learn.hard_timeout,
    )


def _has_room(state: Traversal, rule: Rule, limit: int) -> bool:
    memory = state.bridge.memory
    held = memory.find(rule)
    if not held and (memory.learned_count >= MAX_LEARNED_RULES or memory.refuses(rule.table)):
        state.subjects.append(lessons.ROOM_FOR_RULES)
        return False
    if not limit:
        return True
    state.actions_left -= len(state.lessons)
    here = (each for each in state.lessons.values() if each.bridge == state.bridge.number)
    pending = {each.rule.identity: each.rule for each in here if isinstance(each, LearnedRule)}
    held = pending.get(rule.identity, held)
    if held and (held.actions, held.cookie) == (rule.actions, rule.cookie):
        return True
    key = rule.table, rule.cookie
    coming = sum((each.table, each.cookie) == key and not memory.find(each) for each in pending.values())
    state.subjects.append(lessons.rules_with_cookie(*key))
    return memory.cookies[key] + coming < limit


@handles(a.Learn)
def _learn(state: Traversal, action: a.Learn) -> None:
    rule = _new_rule(state, action)
    if has_room := _has_room(state, rule, action.limit):
        state.teach(LearnedRule(rule))
    else:
        state.subjects.append(lessons.learned_rule(rule))
        state.note("there is no room for the rule")
    if action.result_dst:
        state.write_subfield(action.result_dst, has_room)


@handles(a.FinTimeout)
def _fin_timeout(state: Traversal, action: a.FinTimeout) -> None:
    rule = state.frames[-1][2]
    if rule and state.meets(f.IS_TCP) and (state.read(_FIN) or state.read(_RST)):
        state.teach(ShorterTimeouts(rule, action.idle_timeout, action.hard_timeout))

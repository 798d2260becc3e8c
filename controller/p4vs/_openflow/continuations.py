"""Between a frozen translation and the continuation that a controller holds for it."""

from p4vs._rules.actions import Action
from p4vs._translation.frozen import Frozen
from p4vs._translation.markers import ResumeRule
from p4vs._translation.replicas import NO_COOKIE
from p4vs._wire.packets import Continuation, PacketOut, Remainder


def continuation_of(frozen: Frozen) -> Continuation:
    remainders: list[Remainder] = []
    for action in frozen.actions:
        if isinstance(action, ResumeRule):
            remainders.append(Remainder(action.table, action.cookie, ()))
        else:
            remainders[-1] = remainders[-1]._replace(actions=(*remainders[-1].actions, action))
    return Continuation(tuple(remainders), tuple(value for value, _ in frozen.stack), frozen.action_set)


def frozen_of(packet: PacketOut, bridge_bits: int) -> Frozen:
    remainders, stack, action_set = packet.continuation
    actions: list[Action] = []
    for table, cookie, rest in remainders:
        if cookie != NO_COOKIE:  # a packet-out's own actions come from no rule
            actions.append(ResumeRule(table, cookie, "OpenFlow", 0))
        actions += rest
    return Frozen(
        None, tuple(actions), packet.metadata | bridge_bits, 0, tuple((value, 0) for value in stack), action_set
    )

"""Packets that a controller sends, or resumes."""

from functools import partial

from p4vs._flow.frame import extract
from p4vs._openflow.agent import Agent
from p4vs._openflow.continuations import frozen_of
from p4vs._openflow.requests.checks import NOTHING, checked
from p4vs._openflow.requests.registry import changes
from p4vs._openflow.session import Session, Step
from p4vs._openflow.transactions import Transaction
from p4vs._rules.consistency import promise_of
from p4vs._wire.messages import Request
from p4vs._wire.packets import read_packet_out, read_resume
from p4vs._wire.versions import V10

KINDS = ("packet_out", "resume")


@changes(*KINDS)
def _send(agent: Agent, session: Session, request: Request) -> Step:
    packet = read_resume(request) if request.kind == "resume" else read_packet_out(request)
    frozen, flow = frozen_of(packet, agent.switch.bridge.in_flow), extract(packet.frame, 0)
    needs = NOTHING  # a paused packet goes on as far as it can, whatever has been deleted since
    if request.kind == "packet_out":
        needs = checked(frozen.actions, 0, promise_of(flow | packet.metadata, -1), request.version != V10)

    def step(transaction: Transaction) -> None:
        needs.check(transaction.bridge.pipeline)
        transaction.afterwards.append(partial(agent.switch.cache.inject, packet.frame, flow, frozen))

    return step

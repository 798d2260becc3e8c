"""Packets that a controller sends, or resumes."""

from p4vs._flow.frame import extract
from p4vs._openflow.agent import Agent
from p4vs._openflow.continuations import frozen_of
from p4vs._openflow.requests.checks import check_order, needs_of
from p4vs._openflow.requests.registry import changes
from p4vs._openflow.session import Session, Step
from p4vs._openflow.transactions import Transaction
from p4vs._wire.messages import Request
from p4vs._wire.packets import read_packet_out, read_resume

KINDS = ("packet_out", "resume")


@changes(*KINDS)
def _send(agent: Agent, session: Session, request: Request) -> Step:
    packet = read_resume(request) if request.kind == "resume" else read_packet_out(request)
    frozen = frozen_of(packet)
    if request.kind == "packet_out":
        check_order(frozen.actions)

    def step(transaction: Transaction) -> None:
        if request.kind == "packet_out":
            needs_of(frozen.actions).check(transaction.bridge.pipeline)
        transaction.afterwards.append(lambda: agent.switch.cache.inject(packet.frame, extract(packet.frame, 0), frozen))

    return step

"""Answers a connection's requests, one at a time and in order."""

import logging

from p4vs._openflow.agent import Agent, FailedStepError
from p4vs._openflow.requests import bundles, configuration, flows, groups, meters, packets, statistics, tables
from p4vs._openflow.requests.registry import CHANGES, HANDLERS
from p4vs._openflow.session import Session
from p4vs._openflow.switch import Work
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.messages import error_reply, parse

__all__ = ["answer", "bundles", "configuration", "flows", "groups", "meters", "packets", "statistics", "tables"]

log = logging.getLogger(__name__)


def _answer(agent: Agent, session: Session, raw: bytes) -> Work:
    request = parse(raw, session.version)
    if change := CHANGES.get(request.kind):
        require(session.role != "secondary", Error.IS_SECONDARY)
        step = change(agent, session, request)
        if request.kind in packets.KINDS:
            yield from agent.switch.settled()  # its later passes go through the cache
        agent.commit(session, [(request, step)])
        return
    require(request.kind in HANDLERS, Error.BAD_SUBTYPE if request.vendor else Error.BAD_TYPE)
    result = HANDLERS[request.kind](agent, session, request)
    if isinstance(result, bytes):
        yield result
    elif result:
        yield from result


def answer(agent: Agent, session: Session, raw: bytes) -> Work:
    try:
        yield from _answer(agent, session, raw)
    except (RefusedError, FailedStepError) as error:
        refusal = error.refusal if isinstance(error, FailedStepError) else error
        log.debug("%s: refused a request: %s", session.peer.name, refusal)
        yield error_reply(raw, refusal.error, session.version)

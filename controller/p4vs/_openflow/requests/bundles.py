"""Bundles: changes that are stored, and then applied together."""

import struct

from p4vs._openflow.agent import Agent, FailedStepError
from p4vs._openflow.requests.registry import CHANGES, answers
from p4vs._openflow.session import Bundle, Session, Step
from p4vs._openflow.switch import Work
from p4vs._wire.cursor import Cursor
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.messages import HEADER, Request, error_reply, message, parse, parts

MAX_BUNDLES, MAX_BUNDLED_BYTES = 64, 1 << 27  # on one connection
_OPEN, _CLOSE, _COMMIT, _DISCARD = range(0, 8, 2)  # each one's reply is the next number
_ATOMIC_AND_ORDERED = 3
_HEAD = "!IHH"


def _opened(session: Session, bundle_id: int, flags: int) -> Bundle:
    require(not flags & ~_ATOMIC_AND_ORDERED, Error.BAD_BUNDLE_FLAGS)
    require(len(session.bundles) < MAX_BUNDLES, Error.OUT_OF_BUNDLES)
    return session.bundles.setdefault(bundle_id, Bundle(flags))


def _commit(agent: Agent, session: Session, bundle: Bundle) -> Work:
    yield from agent.switch.settled()
    try:
        agent.commit(session, bundle.steps, atomic=True)
    except FailedStepError as failure:
        yield error_reply(failure.request.raw, failure.refusal.error, session.version)
        raise RefusedError(Error.BUNDLE_FAILED) from None
    yield from agent.barrier()


@answers("bundle_control")
def _control(agent: Agent, session: Session, request: Request) -> Work:
    require(session.role != "secondary", Error.IS_SECONDARY)
    bundle_id, command, flags = request.cursor().read(_HEAD)
    require(command in (_OPEN, _CLOSE, _COMMIT, _DISCARD), Error.BAD_BUNDLE_TYPE)
    bundle = session.bundles.pop(bundle_id, None)  # any error discards it
    require((bundle is None) == (command == _OPEN), Error.BAD_BUNDLE_ID)
    if bundle is None:
        _opened(session, bundle_id, flags)
    elif command != _DISCARD:
        require(flags == bundle.flags, Error.BAD_BUNDLE_FLAGS)
        if command == _COMMIT:
            yield from _commit(agent, session, bundle)
        else:
            require(not bundle.is_closed, Error.BUNDLE_CLOSED)
            bundle.is_closed, session.bundles[bundle_id] = True, bundle
    yield message(
        request.version, request.kind, struct.pack(_HEAD, bundle_id, command + 1, flags), request.vendor, request.xid
    )


def _add(agent: Agent, session: Session, bundle: Bundle, request: Request, cursor: Cursor) -> None:
    cursor.error = Error.BAD_BUNDLED_LENGTH
    header = cursor.take(HEADER.size)
    _, _, length, xid = HEADER.unpack(header)
    inner = parse(header + cursor.take(length - HEADER.size), session.version)
    require(xid == request.xid, Error.BAD_BUNDLED_XID)
    require(inner.kind in CHANGES, Error.CANNOT_BE_BUNDLED)
    bundle.size += len(request.raw)
    require(sum(each.size for each in session.bundles.values()) <= MAX_BUNDLED_BYTES, Error.BUNDLE_TOO_LARGE)
    bundle.steps.append((inner, CHANGES[inner.kind](agent, session, inner)))


@answers("bundle_add")
def _bundle_add(agent: Agent, session: Session, request: Request) -> None:
    require(session.role != "secondary", Error.IS_SECONDARY)
    cursor = request.cursor()
    bundle_id, _, flags = cursor.read(_HEAD)
    bundle = session.bundles.get(bundle_id) or _opened(session, bundle_id, flags)
    if bundle.is_closed or flags != bundle.flags:
        del session.bundles[bundle_id]
        raise RefusedError(Error.BUNDLE_CLOSED if bundle.is_closed else Error.BAD_BUNDLE_FLAGS)
    try:
        _add(agent, session, bundle, request, cursor)
    except RefusedError as refusal:
        # A client may commit before it reads the error, and then the rest must not be applied without this one.
        bundle.steps[:] = [(request, _failing(refusal))]
        raise


def _failing(refusal: RefusedError) -> Step:
    def step(_: object) -> None:
        raise refusal

    return step


answers("bundle_features")(lambda _, __, request: parts(request, [struct.pack("!H6x", _ATOMIC_AND_ORDERED)]))

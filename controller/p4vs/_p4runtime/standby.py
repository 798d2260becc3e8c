"""Takes the primary's seat: at once, or as a standby when it falls free."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from finsy.proto import rpc_code

from p4vs._errors import LostError, OutrankedError
from p4vs._p4runtime.arbitration import Candidacy, as_message, as_number
from p4vs._p4runtime.channels import Address
from p4vs._p4runtime.client import Client, Listener

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.1
_HEAD_START_SECONDS = 5  # for the primary, when the target comes back


def _claim(address: Address, candidacy: Candidacy) -> int:
    """The election id to ask with. A standby waits here until there is no primary."""
    with closing(Client(address, lambda _: None)) as client, closing(client.advisories()) as advisories:
        for count, advisory in enumerate(advisories):
            if advisory.status.code == rpc_code.NOT_FOUND:
                return candidacy.claim_after(as_number(advisory.election_id))
            if not candidacy.is_standby:
                break
            if not count:
                log.info("standing by while another controller holds the target at %s", address)
    return candidacy.election_id


def _await_target(address: Address) -> None:
    log.warning("the target at %s has gone; standing by until it is back", address)
    while True:
        try:
            _claim(address, Candidacy())
        except LostError:
            time.sleep(_RETRY_SECONDS)
        else:
            return time.sleep(_HEAD_START_SECONDS)


@contextmanager
def seated(address: Address, listener: Listener, candidacy: Candidacy) -> Iterator[Client]:
    def connect(election_id: int) -> Client:
        return Client(address, listener, election_id=as_message(election_id))

    with ExitStack() as stack:
        yield _enter(stack, connect, address, candidacy)


def _enter(stack: ExitStack, connect: Callable[[int], Client], address: Address, candidacy: Candidacy) -> Client:
    if not candidacy.is_standby:
        return stack.enter_context(connect(_claim(address, candidacy)))
    _claim(address, Candidacy())  # a target that was never there is an error, and one that goes is waited for
    while True:
        try:
            client = stack.enter_context(connect(_claim(address, candidacy)))
        except OutrankedError:  # another standby was quicker
            time.sleep(_RETRY_SECONDS)
        except LostError:
            _await_target(address)
        else:
            log.info("no other controller holds the target at %s; taking over", address)
            return client

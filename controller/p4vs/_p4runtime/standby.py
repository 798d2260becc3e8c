"""Takes the primary's seat: at once, or as a standby when it falls free."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from finsy.proto import rpc_code

from p4vs._errors import LostError, OutrankedError
from p4vs._p4runtime.arbitration import Candidacy, as_message, as_number
from p4vs._p4runtime.channels import Address
from p4vs._p4runtime.client import Client, Listener

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.1
_HEAD_START_SECONDS = 5  # for the primary, when the target comes back


def _claim(address: Address, candidacy: Candidacy) -> int | None:
    """The election id that takes the seat once it is free. Only a standby waits for that."""
    with closing(Client(address, lambda _: None)) as client, closing(client.advisories()) as advisories:
        for count, advisory in enumerate(advisories):
            if advisory.status.code != rpc_code.ALREADY_EXISTS:  # an older bmv2 says OK, even to a client with no id
                return candidacy.claim_after(as_number(advisory.election_id))
            if not candidacy.is_standby:
                break
            if not count:
                log.info("standing by while another controller holds the target at %s", address)
    return None


def _reach(address: Address) -> None:
    with closing(Client(address, lambda _: None)) as client:
        client.await_answer()


def _await_return(address: Address) -> None:
    log.warning("the target at %s has gone; standing by until it is back", address)
    while True:
        with suppress(LostError):
            _reach(address)
            return time.sleep(_HEAD_START_SECONDS)
        time.sleep(_RETRY_SECONDS)


def _at_once(connect: Callable[[int], Client], address: Address, candidacy: Candidacy) -> Client:
    try:
        return connect(candidacy.election_id)
    except OutrankedError:
        if election_id := _claim(address, candidacy):  # by one that has gone
            return connect(election_id)
        raise


def _when_free(connect: Callable[[int], Client], address: Address, candidacy: Candidacy) -> Client:
    _reach(address)  # a target that was never there is an error, and one that goes is waited for
    while True:
        try:
            client = connect(_claim(address, candidacy) or candidacy.election_id)
        except OutrankedError:  # another standby was quicker
            time.sleep(_RETRY_SECONDS)
        except LostError:
            _await_return(address)
        else:
            log.info("no other controller holds the target at %s; taking over", address)
            return client


@contextmanager
def seated(address: Address, listener: Listener, candidacy: Candidacy) -> Iterator[Client]:
    def connect(election_id: int) -> Client:
        return stack.enter_context(Client(address, listener, election_id=as_message(election_id)))

    with ExitStack() as stack:
        yield (_when_free if candidacy.is_standby else _at_once)(connect, address, candidacy)

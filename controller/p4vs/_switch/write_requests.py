"""What the cache manager would write to a target, as text for other P4Runtime clients."""

import logging
from collections.abc import Iterator, Sequence

from finsy.proto import p4r
from google.protobuf import text_format

from p4vs._ahead.search import Search
from p4vs._cache.cache import Cache, CacheSettings
from p4vs._cache.datapath import Limits
from p4vs._cache.messages import Messages
from p4vs._p4runtime.client import UPDATES_A_REQUEST, write_request
from p4vs._p4runtime.encoding import Entities, Outgoing
from p4vs._p4runtime.program import builtin_program
from p4vs._p4runtime.schema import Schema
from p4vs._switch.replay import ordinary_ports
from p4vs._translation.translator import Translator

log = logging.getLogger(__name__)


class _Recorder:
    def __init__(self) -> None:
        self.requests: list[p4r.WriteRequest] = []

    def write(self, kind: p4r.Update.Type.ValueType, entities: Entities) -> dict[int, p4r.Error]:
        for start in range(0, len(entities), UPDATES_A_REQUEST):
            self.requests.append(write_request(kind, entities[start : start + UPDATES_A_REQUEST]))
        return {}

    def read_request(self, request: p4r.ReadRequest) -> Iterator[p4r.Entity]:
        raise NotImplementedError("learning reads nothing")

    def send(self, message: Outgoing) -> None:
        raise NotImplementedError("learning sends no packet")


def write_requests(translator: Translator, wanted: Sequence[int] | Search) -> str:
    """For packets' flows, or compiled entries. Each request follows a comment, and depends only on those before."""
    recorder = _Recorder()
    messages = Messages(Schema(builtin_program().p4info), ordinary_ports(translator))
    cache = Cache(translator, recorder, messages, Limits(), CacheSettings())
    if isinstance(wanted, Search):
        cache.ahead.fill(wanted)
    else:
        cache.learn(wanted, now=0)
        if left_out := len(wanted) - len(cache.megaflows):
            log.warning("%d megaflows are left out: they need the controller, or are past the table's size", left_out)
    texts = map(text_format.MessageToString, recorder.requests)
    # `p4vs datapath` gives the same numbers only if it has the same ports.
    renumbered = ((number, there) for number, there in messages.ports.to_datapath.items() if number != there)
    preface = "".join(f"# Port {number} is port {there} in the P4 program.\n" for number, there in renumbered)
    return preface + "\n".join(f"# WriteRequest {number}\n{text}" for number, text in enumerate(texts, 1))

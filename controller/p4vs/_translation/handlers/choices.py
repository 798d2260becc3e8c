"""`multipath` and `bundle`: a hash of the packet chooses a link or a port."""

from itertools import count

from p4vs._flow import port_numbers as ports
from p4vs._rules import actions as a
from p4vs._translation.drops import Why
from p4vs._translation.flow_hashes import FLOW_HASHES
from p4vs._translation.handlers.outputs import send_to
from p4vs._translation.handlers.registry import handles
from p4vs._translation.hashes import of_pair
from p4vs._translation.traversal import Traversal

_MOST_LINKS_TO_WEIGH = 64


def _link(action: a.Multipath, flow_hash: int) -> int:
    links = action.links
    if action.algorithm == "modulo_n":
        return flow_hash % links
    if action.algorithm == "hash_threshold":
        return flow_hash // (0xFFFFFFFF // links + 1)
    if action.algorithm == "hrw" and links <= _MOST_LINKS_TO_WEIGH:
        return max(range(links), key=lambda link: of_pair(flow_hash, link))
    modulus = action.argument if action.algorithm == "iter_hash" else 0
    if not modulus // 2 <= links <= modulus:
        modulus = 1 << (links - 1).bit_length()
    return next(link for attempt in count() if (link := of_pair(flow_hash, attempt) % modulus & 0xFFFF) < links)


@handles(a.Multipath)
def _multipath(state: Traversal, action: a.Multipath) -> None:
    link = _link(action, FLOW_HASHES[action.fields](state, action.basis)) if action.links > 1 else 0
    state.note(f"the link is {link}")
    state.write_subfield(action.destination, link)


@handles(a.Bundle)
def _bundle(state: Traversal, action: a.Bundle) -> bool:
    live = [index for index, member in enumerate(action.members) if state.is_live(member)]
    if action.algorithm == "hrw" and len(live) > 1:
        flow_hash = FLOW_HASHES[action.fields](state, action.basis)
        live = [max(live, key=lambda index: of_pair(index, flow_hash))]
    port = action.members[live[0]] if live else ports.NONE
    if live:
        state.note(f"the port is {ports.format_port(port)}")
    else:
        state.skip(Why.NO_LIVE_BUCKET, "no member is live")
    if action.destination:
        state.write_subfield(action.destination, port)
        return False
    return bool(live) and send_to(state, port)

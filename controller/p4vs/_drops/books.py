"""Joins the datapath's counts and the controller's ledgers: drops by port, and the balance."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from p4vs._cache.events import DROP_EVENTS, Event
from p4vs._cache.port_map import PortMap
from p4vs._drops.ledger import Ledger
from p4vs._flow.port_numbers import CONTROLLER, NONE
from p4vs._p4runtime.runtime_statistics import REMOVED_PORTS, RuntimeStatistics

DropsByPort = dict[int, dict[str, int]]
Balance = TypedDict("Balance", {"in": dict[str, int], "out": dict[str, int], "dropped": int, "unaccounted": int})

_MADE = (
    "segments",
    "dequeued",
    "copies",
    "remade",
    "packet_outs",
    "underlay_host",
    "fences",
    "from_earlier_controllers",
)
_TAKEN = (
    *("packet_ins", "samples", "spent_copies", "absorbed", "link_protocols"),
    *("underlay_host", "fences", "to_earlier_controllers"),
)
_EVENT_NAMES = {str(event.value): name for name, event in DROP_EVENTS.items()}
_SPENT = str(Event.SPENT_COPY.value)


def reason_name(in_runtime: str) -> str:
    """The runtime knows the program's reasons only by number."""
    return _EVENT_NAMES.get(in_runtime) or (f"event_{in_runtime}" if in_runtime.isdecimal() else in_runtime)


def _counts(runtime: RuntimeStatistics, ledgers: Sequence[Ledger]) -> Iterator[tuple[int, str, int]]:
    for number, counts in runtime.drops_by_port.items():
        yield from ((number, reason_name(reason), count) for reason, count in counts.items() if reason != _SPENT)
    for port in runtime.ports_ever:
        yield port.number, "rx_queue_full", port.rx_dropped
        yield port.number, "rx_error", port.rx_errors
    for ledger in ledgers:
        yield from ((*key, count) for key, count in list(ledger.drops.items()))


def drops_by_port(
    runtime: RuntimeStatistics, ledgers: Sequence[Ledger], ports: PortMap, events: Mapping[Event, int]
) -> DropsByPort:
    """Port NONE has the drops of removed ports, and of a target that does not count them by port."""
    by_port = defaultdict[int, Counter[str]](Counter)
    for number, name, count in _counts(runtime, ledgers):
        by_port[ports.to_openflow.get(number, NONE if number == REMOVED_PORTS else CONTROLLER)][name] += count
    if not runtime.books:
        by_port[NONE].update({name: events[event] for name, event in DROP_EVENTS.items()})
        by_port[NONE].update(runtime.drops)
    return {port: dict((+counts).most_common()) for port, counts in sorted(by_port.items()) if counts.total()}


def balance(runtime: RuntimeStatistics, ledgers: Sequence[Ledger], drops: DropsByPort) -> Balance | None:
    """None on a target that keeps no books. `unaccounted` is 0 when no packet is on its way."""
    if not runtime.books:
        return None
    made, taken = Counter(runtime.books), Counter(runtime.books)
    for ledger in ledgers:
        made.update(ledger.made)
        taken.update(ledger.taken)
    taken["spent_copies"] = sum(counts.get(_SPENT, 0) for counts in runtime.drops_by_port.values())
    arrived = sum(port.rx_packets + port.rx_dropped + port.rx_errors for port in runtime.ports_ever)
    came = {"received": arrived - made["segments"]} | {term: made[term] for term in _MADE}
    came["segments"] += made["pieces"]
    went = {"sent": sum(port.tx_packets for port in runtime.ports_ever)} | {term: taken[term] for term in _TAKEN}
    went["held"] = taken["held"] + sum(ledger.held for ledger in ledgers)
    dropped = sum(count for counts in drops.values() for count in counts.values())
    unaccounted = sum(came.values()) - sum(went.values()) - dropped
    # A datapath that died was last read with packets on their way, so only the latest can be held to its books.
    gone = 0 if runtime.unaccounted_in_latest is None else unaccounted - runtime.unaccounted_in_latest
    came["from_earlier_datapaths"], went["to_earlier_datapaths"] = max(-gone, 0), max(gone, 0)
    unaccounted -= gone
    return {"in": came, "out": went, "dropped": dropped, "unaccounted": unaccounted}

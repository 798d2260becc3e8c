"""A port's QoS row as queue devices of the datapath."""

from collections.abc import Iterator

from p4vs._bridges.words import Complaints, named
from p4vs._flow.words import quoted
from p4vs._ovsdb.rows import PortRow, Words

_SHAPING_TYPES = ("linux-htb", "linux-hfsc")
_POLICER = "egress-policer"
_LAST_PRIORITY = (1 << 32) - 1


def _text(parent: int, number: int, **amounts: int | None) -> str:
    """The number keeps two queues with the same rates apart."""
    settings = (f"{name}={amount}" for name, amount in amounts.items() if amount)
    return ",".join((f"queue:{parent}", f"id={number}", *settings, *["default"] * (number == 0)))


def queue_devices(port: PortRow, parent: int, complaints: Complaints) -> Iterator[tuple[int, str]]:
    """By queue. Queue 0 takes what no other does."""
    qos, subject = port.qos, named("port", port.name)
    if not qos or qos.type in ("", "linux-noop"):
        return
    if qos.type == _POLICER:
        yield 0, _text(parent, 0, total=8 * (complaints.number(subject, qos.other_config, "cir", 1 << 59) or 0))
        return
    if qos.type not in _SHAPING_TYPES:
        complaints.lack(subject, f"QoS of type {quoted(qos.type)}")
        return
    total = complaints.number(subject, qos.other_config, "max-rate")
    rows: dict[int, Words] = {0: {}} | {number: queue.other_config for number, queue in qos.queues.items()}
    for number, words in rows.items():
        least, most = (complaints.number(subject, words, key) for key in ("min-rate", "max-rate"))
        priority = complaints.number(subject, words, "priority", _LAST_PRIORITY)
        least = least and min(least, total or least)
        most = most and max(most, least or 0)
        yield number, _text(parent, number, min=least, max=most, priority=priority, total=total)

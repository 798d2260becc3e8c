"""A connection's flow monitors. While it is behind with its reading, only each rule's latest event is kept."""

from collections.abc import Iterable, Iterator, Mapping

from p4vs._learning.change import RuleEvent
from p4vs._learning.tables import Tables
from p4vs._openflow.selection import covers, selected
from p4vs._openflow.session import Peer
from p4vs._rules.rule import Identity, Rule
from p4vs._wire import monitors as wire
from p4vs._wire.errors import Error, require
from p4vs._wire.messages import Request, parts

MAX_MONITORS = 1024


def _merge(missed: dict[Identity, RuleEvent], event: RuleEvent) -> None:
    """A rule that came and went unseen leaves nothing, so this never holds more than the tables do or did."""
    earlier = missed.pop(event.rule.identity, None)
    if earlier and earlier.kind == "added":
        if event.kind != "removed":
            missed[event.rule.identity] = event._replace(kind="added")
    else:
        was_there = earlier and event.kind == "added"
        missed[event.rule.identity] = event._replace(kind="modified") if was_there else event


class Monitors:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._monitors: dict[int, wire.Monitor] = {}
        self._form: Request | None = None  # updates come as replies to it
        self._missed: dict[Identity, RuleEvent] | None = None  # None: updates go out at once
        self._is_listing = self._is_paused = False

    def __bool__(self) -> bool:
        return bool(self._monitors)

    def set_up(self, request: Request, tables: Tables) -> Iterator[bytes]:
        """Yields the reply, which lists the rules that are there already. Updates wait for its end."""
        monitors, initial = dict(self._monitors), dict[Rule, bool]()
        for command, monitor in wire.read_monitors(request):
            exists = monitors.pop(monitor.monitor_id, None) is not None
            require(exists != (command == "add"), Error.MONITOR_EXISTS if exists else Error.UNKNOWN_MONITOR)
            if command != "delete":
                monitors[monitor.monitor_id] = monitor
                require(len(monitors) <= MAX_MONITORS, Error.NOT_PERMITTED)
                for rule in selected(tables, monitor.selection) if "initial" in monitor.flags else ():
                    initial[rule] = initial.get(rule, False) or "actions" in monitor.flags
        self._monitors, self._form = monitors, request._replace(xid=0)
        lives = {rule: tables.lives[rule] for rule in initial}
        updates = (wire.update(request, "initial", rule, lives[rule], "", actions) for rule, actions in initial.items())
        self._is_listing = True
        yield from parts(request, updates)
        self._is_listing = False

    def cancel(self, monitor_id: int) -> None:
        require(self._monitors.pop(monitor_id, None), Error.UNKNOWN_MONITOR)

    def tell(self, events: Iterable[RuleEvent], own_xids: Mapping[Rule, int]) -> None:
        """`own_xids` has the request behind each change that this connection made."""
        form = self._form
        if not form:
            return
        for event in events:
            if self._missed is None and (self._is_listing or self._peer.is_behind):
                self._missed, self._is_paused = {}, not self._is_listing
                self._peer.send(wire.notice(form, "paused") * self._is_paused)
            if self._missed is not None:
                if any(covers(monitor.selection, event.rule) for monitor in self._monitors.values()):
                    _merge(self._missed, event)
            elif update := self._update(form, event, own_xids.get(event.rule)):
                self._peer.send(b"".join(parts(form, [update])))

    def resume(self) -> None:
        """For when the connection has caught up."""
        if self._form and self._missed is not None and not self._is_listing:
            missed, self._missed = self._missed, None
            updates = filter(None, (self._update(self._form, event, None) for event in missed.values()))
            self._peer.send(b"".join(parts(self._form, updates)) + wire.notice(self._form, "resumed") * self._is_paused)

    def _update(self, form: Request, event: RuleEvent, own_xid: int | None) -> bytes:
        kind, rule, life, reason, before = event
        flags = {
            flag
            for _, wanted, selection in self._monitors.values()
            if kind in wanted
            if covers(selection, rule) or (before and covers(selection, before[0]))
            for flag in wanted
        }
        if not flags or reason == "replaced":
            return b""
        if own_xid is not None and "own_in_full" not in flags:
            return wire.abbreviation(form, own_xid)
        return wire.update(form, kind, rule, life, reason, "actions" in flags)

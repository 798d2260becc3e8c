"""The outer headers that the datapath knows, each by an id or by the reason to drop it.

An id is not used again until four billion others have been, so a megaflow whose source has gone just falls idle.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable

from p4vs._flow.slots import TUNNEL_SOURCE
from p4vs._tunnels.arrivals import OuterHeader, Receiver
from p4vs._tunnels.slots import Address, put
from p4vs._tunnels.wire import Drop
from p4vs._underlay.tables import SourceMatch, UnderlayTables

MOST_SOURCES, MOST_REFUSED = 65536, 1024  # apart, so that bad packets cannot crowd out good ones
MOST_MASKS = 16  # each slows the lookup. Past this, options are matched whole.
_LAST_ID = (1 << 32) - 1


class Sources:
    def __init__(self, tables: UnderlayTables, receiver: Receiver) -> None:
        self._tables, self.receiver = tables, receiver
        self.flows: dict[int, int] = {}  # by id
        self._named: OrderedDict[SourceMatch, int | Drop] = OrderedDict()  # the oldest first
        self._refused: OrderedDict[SourceMatch, int | Drop] = OrderedDict()
        self._masks: Counter[bytes] = Counter()
        self._last_id = 0

    def _match(self, header: OuterHeader, mask: bytes) -> SourceMatch:
        size = len(header.options)
        mask = mask.ljust(size, b"\0")
        if mask not in self._masks and len(self._masks) >= MOST_MASKS:
            mask = b"\xff" * size
        options = (int.from_bytes(header.options) & int.from_bytes(mask)).to_bytes(size)
        return SourceMatch(header._replace(options=options), mask)

    def learn(self, header: OuterHeader) -> int | Drop:
        flow, mask = self.receiver.receive(header)
        match = self._match(header, mask)
        known, room = (self._refused, MOST_REFUSED) if isinstance(flow, Drop) else (self._named, MOST_SOURCES)
        if match not in known:
            if len(known) >= room:
                self._forget(*known.popitem(last=False))
            known[match] = flow if isinstance(flow, Drop) else self._name(flow)
            self._masks[match.options_mask] += 1
            self._tables.add_source(match, known[match])
        return known[match]

    def _flow_of_all(self, match: SourceMatch) -> int | None:
        """None if its packets are refused, or told apart."""
        flow, mask = self.receiver.receive(match.header)
        reads_more = any(needed & ~known for needed, known in zip(mask, match.options_mask, strict=False))
        return None if isinstance(flow, Drop) or reads_more else flow

    def adopt(self) -> None:
        """Keeps each source of an earlier controller's, with its id, if all its packets still arrive alike."""
        wrong = []
        for match, source, entity in sorted(self._tables.leftover_sources(), key=lambda each: each[1]):
            self._last_id = max(self._last_id, source)
            if not source or source in self.flows or (flow := self._flow_of_all(match)) is None:
                wrong.append(entity)
            else:
                self._named[match], self.flows[source] = source, flow | put(TUNNEL_SOURCE, source)
                self._masks[match.options_mask] += 1
        self._tables.remove_leftovers(wrong)

    def _name(self, flow: int) -> int:
        self._last_id = self._last_id % _LAST_ID + 1
        self.flows[self._last_id] = flow | put(TUNNEL_SOURCE, self._last_id)
        return self._last_id

    def _forget(self, match: SourceMatch, verdict: int | Drop) -> None:
        self._tables.delete_sources([match])
        self._masks -= Counter([match.options_mask])
        if isinstance(verdict, int):
            del self.flows[verdict]

    def change_receiver(self, receiver: Receiver, is_ours: Callable[[Address], bool]) -> None:
        """Keeps the sources whose packets still arrive alike, so that one tunnel's coming disturbs no other."""
        self.receiver, going = receiver, list(self._refused)
        for match, source in self._named.items():
            assert isinstance(source, int)
            flow = self._flow_of_all(match) if is_ours(match.header.local) else None
            if flow is None or flow | put(TUNNEL_SOURCE, source) != self.flows[source]:
                going.append(match)
                del self.flows[source]
        self._tables.delete_sources(going)
        self._masks -= Counter(match.options_mask for match in going)
        self._refused.clear()
        for match in going:
            self._named.pop(match, None)

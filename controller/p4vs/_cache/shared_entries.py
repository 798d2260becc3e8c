"""Entries that many megaflows share: written when first wanted, and deleted a while after their last use.

The wait lets a packet that is on its way, in the datapath or in a packet-out, still find the id that it carries.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath
from p4vs._cache.leftovers import content

Key = TypeVar("Key", bound=Hashable)

_MOST_FREED_IDS = 1 << 16  # enough to go round on, without growing for ever


@dataclass(slots=True, eq=False)
class Shared(Generic[Key]):
    key: Key
    id: int
    users: int = 0


class SharedEntries(Generic[Key]):
    def __init__(self, datapath: Datapath, last_id: int, entities: Callable[[Key, int], list[p4r.Entity]]) -> None:
        self._datapath, self._last_id, self.entities = datapath, last_id, entities
        self.by_key: dict[Key, Shared[Key]] = {}
        self._written: set[Shared[Key]] = set()  # also those that `rekey` has left out of `by_key`
        self._next_id = 1
        self._freed_ids: deque[int] = deque()
        self._unused: set[Shared[Key]] = set()
        self._long_unused: set[Shared[Key]] = set()
        self._leftovers: dict[int, list[p4r.Entity]] = {}  # by id
        self._leftover_ids: dict[Hashable, list[int]] = {}  # by content
        self.former_ids: dict[Key, int] = {}  # which tell apart leftovers of one content
        self._has_collected = False

    def inherit(self, leftovers: dict[int, list[p4r.Entity]]) -> None:
        """An earlier controller's entries. One that is wanted again keeps its id, and the rest go as unused ones do."""
        writes.delete(self._datapath, leftovers.pop(0, []))  # 0 stands for none
        self._leftovers = leftovers
        for number in leftovers:
            self._leftover_ids.setdefault(content(leftovers[number]), []).append(number)
        self._next_id = max(leftovers, default=0) + 1
        self._freed_ids.extend(each for each in range(1, min(self._next_id, _MOST_FREED_IDS)) if each not in leftovers)

    def _claim(self, key: Key) -> Shared[Key] | None:
        if not (alike := self._leftover_ids.get(content(self.entities(key, 0)))):
            return None
        number = former if (former := self.former_ids.get(key, 0)) in alike else alike[0]
        alike.remove(number)
        del self._leftovers[number]
        return Shared(key, number)

    def _new_id(self) -> int | None:
        """A freed id is used again as late as possible."""
        if self._next_id > self._last_id:
            return self._freed_ids.popleft() if self._freed_ids else None
        self._next_id += 1
        return self._next_id - 1

    def _free_id(self, number: int) -> None:
        if max(len(self._freed_ids), self._last_id - self._next_id) < _MOST_FREED_IDS:  # else it is not missed
            self._freed_ids.append(number)

    def provide(self, keys: Iterable[Key]) -> list[Shared[Key]]:
        """Writes those that are missing, and returns them. One that does not fit stays out of `by_key`."""
        wanted, claimed = [], []
        for key in dict.fromkeys(keys):
            if known := self.by_key.get(key):
                self._long_unused.discard(known)
                if not known.users:
                    self._unused.add(known)
            elif self._leftovers and (leftover := self._claim(key)):
                claimed.append(leftover)
            elif number := self._new_id():
                wanted.append(Shared(key, number))
        parts = [(shared, entity) for shared in wanted for entity in self.entities(shared.key, shared.id)]
        full = writes.insert(self._datapath, [entity for _, entity in parts])
        failed = {parts[index][0] for index in full}
        if failed:
            written = [entity for index, (shared, entity) in enumerate(parts) if shared in failed and index not in full]
            writes.delete(self._datapath, written)
            for shared in failed:
                self._free_id(shared.id)
        added = claimed + [shared for shared in wanted if shared not in failed]
        self.by_key.update((shared.key, shared) for shared in added)
        self._unused.update(added)
        self._written.update(added)
        return added

    def written(self) -> list[p4r.Entity]:
        ours = (self.entities(shared.key, shared.id) for shared in self._written)
        return [entity for entities in (*ours, *self._leftovers.values()) for entity in entities]

    def rekey(self, shared: Shared[Key], key: Key) -> None:
        """Notes that the entry was modified. Another may have that key already, and then both live on."""
        self._unlist(shared)
        shared.key = key
        self.by_key.setdefault(key, shared)

    def _unlist(self, shared: Shared[Key]) -> None:
        if self.by_key.get(shared.key) is shared:
            del self.by_key[shared.key]

    def use(self, shared: Shared[Key]) -> None:
        if not shared.users:
            self._unused.discard(shared)
            self._long_unused.discard(shared)
        shared.users += 1

    def release(self, shared: Shared[Key]) -> None:
        shared.users -= 1
        if not shared.users:
            self._unused.add(shared)

    def collect(self) -> list[Shared[Key]]:
        """Deletes and returns those that have had no user since the call before this one."""
        gone, self._long_unused, self._unused = list(self._long_unused), self._unused, set()
        writes.delete(self._datapath, [entity for shared in gone for entity in self.entities(shared.key, shared.id)])
        self._written.difference_update(gone)
        for shared in gone:
            self._unlist(shared)
            self._free_id(shared.id)
        if self._leftover_ids and self._has_collected:
            writes.delete(self._datapath, [entity for entities in self._leftovers.values() for entity in entities])
            self._freed_ids.extend(self._leftovers)
            self._leftovers, self._leftover_ids, self.former_ids = {}, {}, {}
        self._has_collected = True
        return gone

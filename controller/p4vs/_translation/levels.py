"""One level of a megaflow's tree of replicas, and the frame that its rewrites start from."""

from itertools import takewhile
from typing import NamedTuple

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._translation.replicas import Police, Relabel, Replica, Through, Track


class Tag(NamedTuple):
    """A VLAN tag, in the place that a flow's first tag has."""

    bits: int = 0
    own: int = 0  # which of them are still those of the tag that the packet came with

    @property
    def vid(self) -> int:
        return s.VLAN_TCI.get(self.bits) & p.TCI_VID


NO_TAG = Tag()


def tags_of(flow: int, own: int, inner: Tag) -> list[Tag]:
    """Outermost first."""
    outer = Tag(flow & s.VLAN_BITS, own & s.VLAN_BITS)
    return list(takewhile(lambda tag: tag.bits & s.VLAN_PRESENT, (outer, inner)))


def labels_of(flow: int) -> list[int]:
    """The MPLS entries that the key holds, outermost first."""
    if s.ETH_TYPE.get(flow) not in p.MPLS_TYPES:
        return []
    labels = [slot.get(flow) for slot in s.MPLS_SLOTS]
    bottom = next((count for count, label in enumerate(labels, 1) if label & p.MPLS_BOS), None)
    return labels[: bottom or sum(map(bool, labels))]


class Level:
    def __init__(self, flow: int, own: int, inner: Tag, intact: int, hops: int = 0) -> None:
        self._flow, self._own, self.inner_tag = flow, own, inner
        self.intact = intact  # the bits that its frame is sure to have as the packet brought them
        self.hops = hops  # that earlier levels took off the TTL
        self.label_count: int | None = None  # of the last copy. None: none has had its labels changed
        self._eth_type = 0
        self.depth = 0  # how many stages lie before it
        self.replicas: list[Replica] = []
        self.stages: list[tuple[int, Track | Police, Level]] = []  # with the index of the replica they end
        # A tag that was never taken off keeps the DEI bit, which a flow cannot hold. None: no tag was.
        self.untouched_tags: int | None = None

    def tags(self) -> list[Tag]:
        return tags_of(self._flow, self._own, self.inner_tag)

    def tag_changes(self, tags: list[Tag]) -> tuple[int, tuple[tuple[int, int], ...], int]:
        """How many to pop, what to push, and the bits of the packet's own tag that this rests on."""
        first = self.tags()
        kept = rests_on = 0
        for before, after in zip(first[::-1][: self.untouched_tags], tags[::-1], strict=False):
            rests_on |= before.own ^ after.own
            if before.bits != after.bits:
                break
            kept += 1
        self.untouched_tags = kept
        pushes = []
        for tag in tags[: len(tags) - kept]:
            rests_on |= tag.own
            pushes.append((s.VLAN_TPID.get(tag.bits), s.VLAN_TCI.get(tag.bits) & ~p.TCI_PRESENT))
        return len(first) - kept, tuple(pushes), rests_on

    def label_changes(self, flow: int) -> Relabel | None:
        """The action that changed a label has pinned them all."""
        first, labels = labels_of(self._flow), labels_of(flow)
        if self.label_count is None:
            self.label_count, self._eth_type = len(first), s.ETH_TYPE.get(self._flow)
        if len(labels) != self.label_count:  # only a push or a pop writes the type
            self.label_count, self._eth_type = len(labels), s.ETH_TYPE.get(flow)
        while first and labels and first[-1] == labels[-1]:
            del first[-1], labels[-1]
        unchanged = not first and not labels and self._eth_type == s.ETH_TYPE.get(self._flow)
        return None if unchanged else Relabel(len(first), tuple(labels), self._eth_type)

    def finish(self) -> tuple[Replica, ...]:
        for index, stage, level in self.stages:
            port, rewrite, _ = self.replicas[index]
            self.replicas[index] = Replica(port, rewrite, Through(stage, level.finish()))
        return tuple(self.replicas)

"""Prints megaflows and their actions in Open vSwitch's datapath syntax, with OpenFlow port numbers."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, Self, TypeVar

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._translation.odp_ends import format_end, format_stage
from p4vs._translation.odp_keys import TlvMap, format_key, format_label, format_megaflow, header_keys
from p4vs._translation.replicas import Replica, Rewrite, Through

__all__ = ["format_actions", "format_megaflow"]

_Item = TypeVar("_Item")


class _Headers(NamedTuple):
    """A copy of the packet, as far as it is known."""

    flow: int
    written: int
    tags: tuple[tuple[int, int], ...]
    labels: tuple[int, ...]
    eth_type: int
    hops: int = 0
    copies: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, flow: int) -> Self:
        places = ((s.VLAN_TPID, s.VLAN_TCI), (s.ETH_TYPE, s.INNER_VLAN_TCI))
        tags = tuple((tpid.get(flow), tci.get(flow)) for tpid, tci in places if tci.get(flow) & p.TCI_PRESENT)
        labels: list[int] = []
        if s.network_type(flow) in p.MPLS_TYPES:
            for slot in s.MPLS_SLOTS:
                labels.append(slot.get(flow))
                if labels[-1] & p.MPLS_BOS:
                    break
        return cls(flow, 0, tags, tuple(labels), s.network_type(flow))

    def after(self, rewrite: Rewrite) -> "_Headers":
        pops, pushes, eth_type = rewrite.labels or (0, (), self.eth_type)
        flow, tags = rewrite.applied_to(self.flow), rewrite.push_vlans + self.tags[rewrite.pop_vlans :]
        labels = pushes + self.labels[pops:]
        return _Headers(flow, self.written | rewrite.mask, tags, labels, eth_type, rewrite.hops, rewrite.copies)

    def afresh(self) -> "_Headers":
        """As the start of a level."""
        return self._replace(written=0, hops=0, copies=())


def format_actions(flow: int, replicas: Iterable[Replica], tlv_map: TlvMap | None = None) -> str:
    actions: list[str] = []
    _add_actions(actions, _Headers.of(flow), tuple(replicas), tlv_map)
    return ",".join(actions) or "drop"


def _add_actions(actions: list[str], start: _Headers, replicas: tuple[Replica, ...], tlv_map: TlvMap | None) -> None:
    """Datapath actions run one after another, so each replica is printed as a change from the last."""
    while replicas:
        level, replicas, previous = replicas, (), start
        in_turn = all(_can_follow(first.rewrite, then.rewrite) for first, then in pairwise(level))
        for index, replica in enumerate(level, 1):
            headers = start.after(replica.rewrite)
            changes = list(_changes(previous, headers))
            if not isinstance(replica.end, Through):
                changes.append(format_end(replica, tlv_map))
                if in_turn or index == len(level) or headers == previous:
                    actions += changes
                    previous = headers
                else:
                    actions.append(f"clone({','.join(changes)})")
                continue
            changes.append(format_stage(replica.end.stage))
            if index == len(level):
                actions += changes
                start, replicas = headers.afresh(), replica.end.then
            else:  # the replicas that follow must not see what the stage does
                _add_actions(changes, headers.afresh(), replica.end.then, tlv_map)
                actions.append(f"clone({','.join(changes)})")


def _can_follow(first: Rewrite, then: Rewrite) -> bool:
    """No action takes back a copy or a hop, and both need the frame's own values."""
    if first.copies != then.copies and (first.copies or first.mask):
        return False
    return first.hops <= then.hops and not (then.hops and first.mask & s.NW_TTL.mask)


def _changes(before: _Headers, after: _Headers) -> Iterator[str]:
    if after.copies != before.copies:
        yield f"copy({','.join(map('->'.join, after.copies))})"
    yield from ["dec_ttl"] * (after.hops - before.hops)
    changed = before.flow ^ after.flow | after.written & ~before.written
    mask = (before.written | after.written) & sum(slot.mask for slot in s.PACKET_SLOTS if slot.mask & changed)
    eth_type = before.eth_type if after.labels else after.eth_type
    keys = header_keys(s.network_type(after.flow) if eth_type in p.MPLS_TYPES else eth_type, s.NW_PROTO.get(after.flow))
    sets = [f"set({text})" for key in keys if (text := format_key(key, after.flow, mask))]
    if ethernet := format_key("eth", after.flow, mask):
        yield f"set({ethernet})"
    labels = list(_label_actions(before, after))
    yield from sets + labels if after.labels else labels + sets
    yield from _tag_actions(before, after)


def _differing(before: tuple[_Item, ...], after: tuple[_Item, ...]) -> tuple[tuple[_Item, ...], tuple[_Item, ...]]:
    """What to pop from a stack, and what to push."""
    while before and after and before[-1] == after[-1]:
        before, after = before[:-1], after[:-1]
    return before, after


def _label_actions(before: _Headers, after: _Headers) -> Iterator[str]:
    popped, pushed = _differing(before.labels, after.labels)
    replaced = bool(popped and pushed)
    for left in reversed(range(replaced, len(popped))):
        yield f"pop_mpls(eth_type={p.ETH_MPLS if left and not after.labels else after.eth_type:#x})"
    if replaced:
        yield f"set(mpls({format_label(pushed[-1])}))"
    for entry in reversed(pushed[: len(pushed) - replaced]):
        yield f"push_mpls({format_label(entry)},eth_type={after.eth_type:#x})"


def _tag_actions(before: _Headers, after: _Headers) -> Iterator[str]:
    popped, pushed = _differing(before.tags, after.tags)
    yield from ["pop_vlan"] * len(popped)
    for tpid, tci in reversed(pushed):
        kind = "" if tpid == p.ETH_VLAN else f"tpid={tpid:#06x},"
        yield f"push_vlan({kind}vid={tci & p.TCI_VID},pcp={tci >> p.TCI_PCP_SHIFT})"

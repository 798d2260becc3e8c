"""Groups: which buckets run, each on a packet of its own."""

import heapq
from functools import lru_cache

from p4vs._flow import slots as s
from p4vs._learning import lessons
from p4vs._rules import actions as a
from p4vs._rules.groups import Bucket, Group
from p4vs._translation.drops import Why
from p4vs._translation.flow_hashes import FLOW_HASHES, hash_fields
from p4vs._translation.handlers.action_sets import in_running_order
from p4vs._translation.handlers.freezing import freeze
from p4vs._translation.handlers.registry import handles
from p4vs._translation.hashes import of_pair
from p4vs._translation.markers import CLOSE_SCOPE, RunBucket
from p4vs._translation.replicas import Hash
from p4vs._translation.traversal import Traversal

_DP_HASH = s.SLOTS["dp_hash"]
_FEWEST_SHARES, _MOST_SHARES = 16, 256
_FEWEST_UNEQUAL_SHARES = 32  # in sixteenths, weights of 1 and 2 would split as 5 to 11
_SYMMETRIC_ALGORITHM = 1  # in the top half of selection_method_param


def _find(state: Traversal, group_id: int) -> Group | None:
    state.subjects.append(lessons.group(group_id))
    return state.bridge.pipeline.groups.get(group_id)


def _is_live(state: Traversal, group: Group, bucket: Bucket) -> bool:
    """Whether a chain of watched groups leads to a live port, or to a bucket that watches nothing."""
    waiting, seen = [(group, bucket)], set[int]()
    while waiting:
        group, bucket = waiting.pop()
        if group.type == "select" and not bucket.weight:
            continue
        if bucket.watch_group is None if bucket.watch_port is None else state.is_live(bucket.watch_port):
            return True
        if bucket.watch_group is not None and bucket.watch_group not in seen:
            seen.add(bucket.watch_group)
            if watched := _find(state, bucket.watch_group):
                waiting += ((watched, each) for each in watched.buckets)
    return False


@lru_cache(maxsize=4096)
def _shares(weights: tuple[int, ...]) -> tuple[int, ...]:
    """A bucket's index for each value of the hash's low bits, apportioned by Webster's method."""
    if not any(weights):
        return ()
    least = -(-sum(weights) // min(filter(None, weights)))
    fewest = _FEWEST_SHARES if len(set(weights) - {0}) == 1 else _FEWEST_UNEQUAL_SHARES
    count = max(fewest, 1 << (least - 1).bit_length())
    claims = [(-float(weight), index, 1) for index, weight in enumerate(weights)]
    heapq.heapify(claims)
    shares = []
    for _ in range(min(count, 1 << 16)):
        _, index, divisor = claims[0]
        heapq.heapreplace(claims, (-weights[index] / (divisor + 2), index, divisor + 2))
        shares.append(index)
    return tuple(shares)


def _by_flow_hash(state: Traversal, group: Group) -> Bucket | None:
    live = [bucket for bucket in group.buckets if _is_live(state, group, bucket)]
    if len(live) < 2:
        return live[0] if live else None
    if group.fields:
        basis = hash_fields(state, group.fields, group.selection_method_param)
    else:
        basis = FLOW_HASHES["symmetric_l4"](state, 0)
    return max(reversed(live), key=lambda bucket: (of_pair(bucket.bucket_id, basis) & 0xFFFF) * bucket.weight)


def _select(state: Traversal, group: Group) -> Bucket | Hash | None:
    """A Hash if the datapath must work that out first."""
    shares = () if group.selection_method == "hash" else _shares(tuple(bucket.weight for bucket in group.buckets))
    if not shares or (not group.selection_method and len(shares) > _MOST_SHARES):
        return _by_flow_hash(state, group)
    if not state.own & _DP_HASH.mask:
        algorithm, basis = divmod(group.selection_method_param, 1 << 32)
        return Hash(basis, symmetric=not group.selection_method or algorithm == _SYMMETRIC_ALGORITHM)
    start = state.read(len(shares) - 1 << _DP_HASH.offset) >> _DP_HASH.offset
    candidates = (group.buckets[index] for index in dict.fromkeys(shares[start:] + shares[:start]))
    return next((bucket for bucket in candidates if _is_live(state, group, bucket)), None)


@handles(a.Group)
def _group(state: Traversal, action: a.Group) -> bool:
    if not state.may_go_deeper():
        return True
    group = _find(state, action.group_id)
    if group is None:
        state.skip(Why.UNKNOWN_GROUP, f"there is no group {action.group_id}; skipping the rest of this rule")
        state.frames.pop()
        return True
    buckets = group.buckets
    if group.type == "ff":
        buckets = next(((bucket,) for bucket in buckets if _is_live(state, group, bucket)), ())
    elif group.type == "select":
        if state.needs_parsing:
            return freeze(state, action)
        chosen = _select(state, group)
        if isinstance(chosen, Hash):
            return freeze(state, action, stage=chosen)
        buckets = (chosen,) if chosen else ()
    if not buckets:
        state.skip(Why.NO_LIVE_BUCKET, "no bucket is live")
    else:
        state.buckets.append(state.in_bridge(lessons.group(group.group_id)))
    state.run_next(RunBucket(group.group_id, bucket) for bucket in buckets)
    return True


@handles(RunBucket)
def _run_bucket(state: Traversal, action: RunBucket) -> bool:
    state.note(f"bucket {action.bucket.bucket_id}")
    state.buckets.append(state.in_bridge(lessons.bucket(action.group_id, action.bucket.bucket_id)))
    state.open_scope(is_bucket=True)
    state.run_next((CLOSE_SCOPE,))
    state.run_next(in_running_order(action.bucket.actions), deeper=1)
    return True

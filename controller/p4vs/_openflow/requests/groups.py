"""Group mods, and what can be asked about groups."""

from collections import Counter
from dataclasses import replace
from functools import partial

from p4vs._learning import lessons
from p4vs._learning.life import Tally
from p4vs._openflow.agent import Agent
from p4vs._openflow.requests.checks import check_order
from p4vs._openflow.requests.configuration import forward
from p4vs._openflow.requests.registry import answers, changes
from p4vs._openflow.selection import references
from p4vs._openflow.session import Session, Step
from p4vs._openflow.switch import Work
from p4vs._openflow.transactions import Transaction
from p4vs._rules import actions as a
from p4vs._rules.groups import LAST_GROUP, Bucket, Group
from p4vs._wire import groups as wire
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.messages import Request, parts

MAX_GROUPS, MAX_BUCKETS = 1_000_000, 4096  # the buckets of one group


def _check(group: Group) -> Group:
    buckets = group.buckets
    require(len(buckets) <= MAX_BUCKETS, Error.OUT_OF_BUCKETS)
    require(group.type != "indirect" or len(buckets) == 1, Error.INVALID_GROUP)
    for bucket in buckets:
        watches = bucket.watch_port is not None or bucket.watch_group is not None
        require(group.type in ("select", "ff") or not watches, Error.WATCH_UNSUPPORTED)
        require((group.type == "select" or not bucket.weight) and (group.type != "ff" or watches), Error.INVALID_GROUP)
    return group


def _with_buckets_changed(buckets: tuple[Bucket, ...], mod: wire.GroupMod) -> tuple[Bucket, ...]:
    """New ones go after the one that is named by its id."""
    removes = mod.command == "remove_bucket"
    if removes and mod.bucket_id == wire.ALL_BUCKETS:
        return ()
    places = {bucket.bucket_id: at for at, bucket in enumerate(buckets, not removes)}
    require(places.keys().isdisjoint(bucket.bucket_id for bucket in mod.group.buckets), Error.BUCKET_EXISTS)
    places |= {wire.FIRST_BUCKET: 0, wire.LAST_BUCKET: max(len(buckets) - removes, 0)}
    require(mod.bucket_id in places, Error.UNKNOWN_BUCKET)
    at = places[mod.bucket_id]
    return buckets[:at] + (buckets[at + 1 :] if removes else mod.group.buckets + buckets[at:])


def _set(agent: Agent, transaction: Transaction, group_id: int, group: Group | None) -> None:
    """And forgets the counts of what goes."""
    old, tallies = transaction.bridge.pipeline.groups.get(group_id), transaction.bridge.memory.tallies
    kept = {bucket.bucket_id for bucket in group.buckets} if old and group else set()
    buckets = (bucket.bucket_id for each in filter(None, (old, group)) for bucket in each.buckets)
    forgotten = [lessons.bucket(group_id, bucket_id) for bucket_id in buckets if bucket_id not in kept]
    transaction.set_group(group_id, group)

    def start_counting() -> None:
        if not (old and group):
            forgotten.append(lessons.group(group_id))
            agent.note_age(lessons.group(group_id), exists=group is not None)
        for subject in forgotten:
            tallies.pop(subject, None)

    transaction.afterwards.append(start_counting)


def _delete(agent: Agent, group_id: int, transaction: Transaction) -> None:
    groups = transaction.bridge.pipeline.groups
    if chosen := set(groups) if group_id == wire.ALL_GROUPS else groups.keys() & {group_id}:
        used = references(transaction.bridge.memory)
        users = [rule for each, rule in used if isinstance(each, a.Group) and each.group_id in chosen]
        transaction.remove_rules(list(dict.fromkeys(users)), "group_delete")
        for each in chosen:
            _set(agent, transaction, each, None)


def _apply(agent: Agent, request: Request, mod: wire.GroupMod, transaction: Transaction) -> None:
    group, groups = mod.group, transaction.bridge.pipeline.groups
    old = groups.get(group.group_id)
    transaction.afterwards.append(partial(forward, agent, transaction.session, request))
    if mod.command == "delete":
        return _delete(agent, group.group_id, transaction)
    if old is None:
        require(mod.command.startswith("add"), Error.UNKNOWN_GROUP)
        require(len(groups) < MAX_GROUPS, Error.OUT_OF_GROUPS)
    elif mod.command == "add":
        raise RefusedError(Error.GROUP_EXISTS)
    elif mod.command.endswith("bucket"):
        group = replace(old, buckets=_with_buckets_changed(old.buckets, mod))
    return _set(agent, transaction, group.group_id, _check(group))


@changes("group_mod")
def _group_mod(agent: Agent, session: Session, request: Request) -> Step:
    mod = wire.read_group_mod(request)
    group = mod.group
    require(
        group.group_id <= LAST_GROUP or (mod.command, group.group_id) == ("delete", wire.ALL_GROUPS),
        Error.INVALID_GROUP,
    )
    require(len({bucket.bucket_id for bucket in group.buckets}) == len(group.buckets), Error.BAD_BUCKET)
    for bucket in group.buckets:
        check_order(bucket.actions, "a bucket")
    return partial(_apply, agent, request, mod)


def _asked_for(agent: Agent, request: Request) -> list[Group]:
    wanted, groups = wire.read_group_id(request), agent.switch.bridge.pipeline.groups
    return [group for group_id, group in sorted(groups.items()) if wanted in (group_id, wire.ALL_GROUPS)]


@answers("groups")
def _describe(agent: Agent, session: Session, request: Request) -> Work:
    return parts(request, (wire.group_description(group, request.version) for group in _asked_for(agent, request)))


@answers("group_statistics")
def _statistics(agent: Agent, session: Session, request: Request) -> Work:
    groups = _asked_for(agent, request)
    yield from agent.switch.counted()
    memory = agent.switch.bridge.memory
    users = Counter(each for each, _ in references(memory))

    def entry(group: Group) -> bytes:
        subjects = (
            lessons.group(group.group_id),
            *(lessons.bucket(group.group_id, each.bucket_id) for each in group.buckets),
        )
        tallies = [memory.tallies.get(subject) or Tally() for subject in subjects]
        return wire.group_statistics(group.group_id, users[a.Group(group.group_id)], tallies, agent.age(subjects[0]))

    yield from parts(request, map(entry, groups))


answers("group_features")(lambda _, __, request: parts(request, [wire.group_features(MAX_GROUPS, request.version)]))

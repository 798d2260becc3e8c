"""The messages about groups. OpenFlow 1.0 has them as an extension, in OpenFlow 1.5's form."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from p4vs._flow import port_numbers as ports
from p4vs._learning.life import Tally
from p4vs._rules.groups import LAST_GROUP, Bucket, Group
from p4vs._wire import oxm
from p4vs._wire.actions import Context, read_actions, type_bitmap, write_actions
from p4vs._wire.cursor import (
    ALL_32,
    Cursor,
    as_property,
    chosen,
    duration,
    length_of,
    narrow_port,
    properties,
    property_number,
    with_length,
)
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.messages import Request
from p4vs._wire.versions import EXPERIMENTER, NETRONOME, V13, V14, V15

ALL_GROUPS = 0xFFFFFFFC
FIRST_BUCKET, LAST_BUCKET, ALL_BUCKETS = 0xFFFFFFFD, 0xFFFFFFFE, 0xFFFFFFFF
_TYPES = ("all", "select", "indirect", "ff")
_COMMANDS = {0: "add", 1: "modify", 2: "delete", 3: "insert_bucket", 5: "remove_bucket", 0x8000: "add_or_mod"}
_WEIGHT, _WATCH_PORT, _WATCH_GROUP = range(3)
_BUCKET_PROPERTIES = {_WEIGHT: "!H", _WATCH_PORT: "!I", _WATCH_GROUP: "!I"}
_SELECTION, _SELECTION_METHOD = "!II4x16sQ", 1
_WEIGHTS_LIVENESS_AND_CHAINING = 7


class GroupMod(NamedTuple):
    command: str
    group: Group
    bucket_id: int


def _has_bucket_ids(version: int) -> bool:
    return version not in (V13, V14)


def _bucket(bucket_id: int, actions: bytes, weight: int, port: int, group: int, version: int) -> Bucket:
    require(bucket_id <= LAST_GROUP, Error.BAD_BUCKET)
    port = narrow_port(port, Error.BAD_WATCH)
    watches = None if port == ports.NONE else port, None if group == ALL_32 else group
    return Bucket(bucket_id, read_actions(actions, Context(version)), weight, *watches)


def _read_buckets(cursor: Cursor, is_select: bool, version: int) -> Iterator[Bucket]:
    count = 0
    while cursor:
        record = Cursor(cursor.take(cursor.number(2) - 2), Error.BAD_BUCKET)
        if not _has_bucket_ids(version):
            weight, port, group = record.read("!HII4x")
            yield _bucket(count, record.rest(), weight, port, group, version)
            count += 1
            continue
        length, bucket_id = record.read("!HI")
        actions, given = record.take(length), {_WEIGHT: int(is_select), _WATCH_PORT: ALL_32, _WATCH_GROUP: ALL_32}
        for kind, body in properties(record.rest()):
            require(kind in _BUCKET_PROPERTIES, Error.BAD_PROPERTY)
            given[kind] = property_number(body, _BUCKET_PROPERTIES[kind])
        yield _bucket(bucket_id, actions, given[_WEIGHT], given[_WATCH_PORT], given[_WATCH_GROUP], version)


def _with_selection(group: Group, kind: int, body: bytes) -> Group:
    cursor = Cursor(body, Error.BAD_PROPERTY_LENGTH)
    require(kind == EXPERIMENTER, Error.BAD_PROPERTY)
    vendor, subtype, name, parameter = cursor.read(_SELECTION)
    require((vendor, subtype) == (NETRONOME, _SELECTION_METHOD), Error.BAD_PROPERTY)
    method, fields = name.partition(b"\0")[0].decode("latin-1"), []
    while cursor:
        field, mask, _ = oxm.read_entry(cursor)
        fields.append((field, mask))
    is_sound = method == "hash" or (method == "dp_hash" and not fields)
    require(group.type == "select" and is_sound and all(mask for _, mask in fields), Error.BAD_PROPERTY_VALUE)
    return replace(group, selection_method=method, selection_method_param=parameter, fields=tuple(fields))


def read_group_mod(request: Request) -> GroupMod:
    cursor, version = request.cursor(), request.version
    command, kind, group_id = cursor.read("!HBxI")
    length, bucket_id = (
        cursor.read("!H2xI") if _has_bucket_ids(version) else (len(request.body) - cursor.at, ALL_BUCKETS)
    )
    name = _COMMANDS.get(command, "")
    if not name or (name.endswith("bucket") and not _has_bucket_ids(version)):
        raise RefusedError(Error.BAD_GROUP_COMMAND)
    require(bucket_id == ALL_BUCKETS or name.endswith("bucket"), Error.BAD_BUCKET)
    require(name != "remove_bucket" or not length, Error.BAD_BUCKET)
    type_name = "all" if name == "delete" else chosen(_TYPES, kind, Error.BAD_GROUP_TYPE)
    buckets = _read_buckets(Cursor(cursor.take(length), Error.BAD_BUCKET), type_name == "select", version)
    group = Group(group_id, type_name, tuple(buckets), file="OpenFlow")
    for each in properties(cursor.rest()):
        group = _with_selection(group, *each)
    return GroupMod(name, group, bucket_id)


def read_group_id(request: Request) -> int:
    """That a request for statistics or descriptions names."""
    is_bare = request.kind == "groups" and not _has_bucket_ids(request.version)
    return int((*request.cursor().read_all("" if is_bare else "!I4x"), ALL_GROUPS)[0])


def _bucket_record(bucket: Bucket, is_select: bool, version: int) -> bytes:
    actions = write_actions(bucket.actions, Context(version))
    port = ALL_32 if bucket.watch_port is None else ports.widen(bucket.watch_port)
    group = ALL_32 if bucket.watch_group is None else bucket.watch_group
    if not _has_bucket_ids(version):
        return with_length("!HII4x", (bucket.weight, port, group), actions)
    watches = ((_WATCH_PORT, port), (_WATCH_GROUP, group))
    tail = as_property(_WEIGHT, struct.pack("!H2x", bucket.weight)) if is_select else b""
    tail += b"".join(as_property(kind, value.to_bytes(4)) for kind, value in watches if value != ALL_32)
    return with_length("!HI", (length_of(actions), bucket.bucket_id), actions + tail)


def group_description(group: Group, version: int) -> bytes:
    kind = _TYPES.index(group.type)
    buckets = b"".join(_bucket_record(bucket, group.type == "select", version) for bucket in group.buckets)
    if not _has_bucket_ids(version):
        return with_length("!BxI", (kind, group.group_id), buckets)
    selection = b""
    if method := group.selection_method:
        selection = struct.pack(_SELECTION, NETRONOME, _SELECTION_METHOD, method.encode(), group.selection_method_param)
        selection += b"".join(
            oxm.header(field, V15) + mask.to_bytes(field.text_width // 8) for field, mask in group.fields
        )
    tail = as_property(EXPERIMENTER, selection) if selection else b""
    return with_length("!BxIH6x", (kind, group.group_id, length_of(buckets)), buckets + tail)


def group_statistics(group_id: int, users: int, tallies: Sequence[Tally], age: float) -> bytes:
    """`tallies` has the group's, and then each bucket's."""
    total, *buckets = (struct.pack("!QQ", tally.packets, tally.bytes) for tally in tallies)
    return with_length("!2xII4x16sII", (group_id, users, total, *duration(age)), b"".join(buckets))


def group_features(most: int, version: int) -> bytes:
    actions = type_bitmap(version)
    return struct.pack("!II8I", (1 << len(_TYPES)) - 1, _WEIGHTS_LIVENESS_AND_CHAINING, *[most] * 4, *[actions] * 4)

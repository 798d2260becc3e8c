"""Groups: lists of buckets that a `group` action runs all or one of."""

from dataclasses import dataclass, field

from p4vs._flow.fields import Field
from p4vs._rules.actions import Action

LAST_GROUP = 0xFFFFFF00


@dataclass(frozen=True, slots=True)
class Bucket:
    bucket_id: int
    actions: tuple[Action, ...]  # as written; they run as an action set
    weight: int = 0  # 1 unless given in a select group, and 0 in the others
    watch_port: int | None = None
    watch_group: int | None = None


@dataclass(frozen=True, slots=True)
class Group:
    group_id: int
    type: str  # "all", "select", "indirect" or "ff"
    buckets: tuple[Bucket, ...] = ()
    selection_method: str = ""  # or "hash" or "dp_hash"
    selection_method_param: int = 0
    fields: tuple[tuple[Field, int], ...] = ()  # what "hash" hashes, each with a mask as the field counts its bits
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

"""Reads the commands that add, change and delete groups, and applies them."""

import re
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from p4vs._errors import P4vsError
from p4vs._flow import port_numbers as ports
from p4vs._flow.field_names import find_field
from p4vs._flow.fields import Field
from p4vs._flow.forms import ones
from p4vs._flow.words import one_of, quoted
from p4vs._rules import actions as a
from p4vs._rules.action_syntax.reader import ActionReader
from p4vs._rules.groups import LAST_GROUP, Bucket, Group
from p4vs._rules.placement import check_placement, fits_action_set
from p4vs._rules.report import Report
from p4vs._rules.tokens import Reader, number, read_arguments, split_argument, split_words

_COMMANDS = ("add", "modify", "add_or_mod", "delete", "insert_bucket", "remove_bucket")
_TYPES = ("all", "select", "indirect", "ff", "fast_failover")
_BUCKET = r"(?i)(?<![^\s,])bucket="
_identifier = number(32, 0, LAST_GROUP)  # of a group or a bucket


def _identifier_or(words: tuple[str, ...], text: str) -> int | str:
    return text.lower() if text.lower() in words else _identifier(text)


def _hashed_fields(text: str) -> tuple[tuple[Field, int], ...]:
    masks: dict[Field, int] = {}
    for word in split_words(text):
        name, mask_text = split_argument(word)
        field = find_field(name)
        if field in masks:
            raise P4vsError(f"{quoted(name)} is given twice; give it once")
        whole = ones(field.text_width)
        masks[field] = field.form.parse_value(mask_text, field.text_width) if mask_text else whole
        if not masks[field] or not (field.maskable or masks[field] == whole):
            raise P4vsError(f"{quoted(mask_text)} is not a mask that {name} can take; write the name alone")
    return tuple(masks.items())


_ARGUMENTS: dict[str, Reader] = {
    "group_id": partial(_identifier_or, ("all",)),
    "type": lambda text: one_of("group type", text, _TYPES).replace("fast_failover", "ff"),
    "selection_method": partial(one_of, "selection method", choices=("hash", "dp_hash")),
    "selection_method_param": number(64),
    "fields": _hashed_fields,
    "command_bucket_id": partial(_identifier_or, ("all", "first", "last")),
}


class GroupTable:
    def __init__(self, actions: ActionReader, report: Report) -> None:
        self.groups: dict[int, Group] = {}
        self._actions, self._report = actions, report
        self._bucket_readers: dict[str, Reader] = {
            "bucket_id": _identifier,
            "weight": number(16),
            "watch_port": self._watch_port,
            "watch_group": _identifier,
        }

    def apply(self, text: str) -> list[int]:
        """Returns the groups that it deleted."""
        head, *buckets = re.split(_BUCKET, text)
        words = split_words(head)
        command = words.pop(0).lower() if words and words[0].lower() in _COMMANDS else "add"
        given = read_arguments(words, _ARGUMENTS, "group setting")
        group_id, place = given.pop("group_id", "all"), given.pop("command_bucket_id", None)
        if command == "delete":
            chosen = tuple(self.groups) if group_id == "all" else (group_id,)
            return [each for each in chosen if self.groups.pop(each, None)]
        if group_id == "all":
            raise P4vsError("a group needs a number; write it like group_id=1,type=all,bucket=output:1")
        old = self.groups.get(group_id)
        if command in ("add", "add_or_mod") or (old and command == "modify"):
            group = self._new_group(group_id, given, buckets)
        elif old:
            group = replace(old, buckets=self._edited(old, command, place, buckets))
        else:
            raise P4vsError(f"{quoted(command)} needs group {group_id} to exist; add it first")
        if command == "add" and old and old != group:
            raise P4vsError(f"group {group_id} is already defined, on line {old.line}; use 'modify' to change it")
        if group.type == "indirect" and len(group.buckets) != 1:
            raise P4vsError(f"an indirect group has one bucket, not {len(group.buckets)}; use type=all for more")
        self.groups[group_id] = group
        return []

    def _new_group(self, group_id: int, given: dict[str, Any], buckets: list[str]) -> Group:
        if "type" not in given:
            raise P4vsError("a group needs a type; write type=all, select, indirect or ff")
        method = given.get("selection_method")
        if given.get("fields") and method != "hash":
            raise P4vsError("'fields' needs selection_method=hash").within("fields")
        if given.get("selection_method_param") and not method:
            raise P4vsError("'selection_method_param' needs a selection_method").within("selection_method_param")
        if method and given["type"] != "select":
            raise P4vsError("'selection_method' needs type=select").within("selection_method")
        read = self._read_buckets(buckets, given["type"], ())
        return Group(group_id, buckets=read, file=self._report.file, line=self._report.line, **given)

    def _edited(self, group: Group, command: str, place: int | str | None, texts: list[str]) -> tuple[Bucket, ...]:
        """New buckets go after the one that is named by its id."""
        old, removes = group.buckets, command == "remove_bucket"
        if removes and place in (None, "all"):
            return ()
        positions: dict[object, int] = {bucket.bucket_id: at for at, bucket in enumerate(old, not removes)}
        positions |= {"first": 0, "last": max(len(old) - removes, 0)}
        if place not in positions:
            raise P4vsError(f"{quoted(command)} needs command_bucket_id=first, last or a bucket of the group")
        at = positions[place]
        return old[:at] + (old[at + 1 :] if removes else self._read_buckets(texts, group.type, old) + old[at:])

    def _read_buckets(self, texts: list[str], kind: str, others: tuple[Bucket, ...]) -> tuple[Bucket, ...]:
        read = []
        for text in texts:
            try:
                read.append(self._read_bucket(text, kind))
            except P4vsError as error:
                raise error.within(text) from None
        ids = [bucket.bucket_id for bucket in others] + [each["bucket_id"] for each in read if "bucket_id" in each]
        if len(taken := set(ids)) < len(ids):
            raise P4vsError("two buckets have one bucket_id; give each its own").within("bucket_id")
        free = (each for each in count() if each not in taken)
        return tuple(Bucket(**each) if "bucket_id" in each else Bucket(next(free), **each) for each in read)

    def _read_bucket(self, text: str, kind: str) -> dict[str, Any]:
        settings, action_words = [], []
        for word in split_words(text):
            name, argument = split_argument(word)
            if name.lower() in self._bucket_readers:
                settings.append(word)
            else:
                action_words.append(argument if name.lower() in ("action", "actions") else word)
        given = {"weight": int(kind == "select"), **read_arguments(settings, self._bucket_readers)}
        watches = given.get("watch_port") is not None or "watch_group" in given
        if not action_words:
            raise P4vsError("a bucket needs actions; write actions=drop for none")
        if given["weight"] and kind != "select":
            raise P4vsError("only a select group has weights; remove 'weight'").within("weight")
        if kind != "select" and watches != (kind == "ff"):
            raise P4vsError("each bucket of an ff group needs watch_port or watch_group; all and indirect take neither")
        actions = self._actions.read(",".join(action_words))
        check_placement(actions, "a bucket")
        self._warn_of_ignored(actions, text)
        return {**given, "actions": actions}

    def _watch_port(self, text: str) -> int | None:
        port = self._actions.names.port(text)
        if port >= ports.FIRST_RESERVED and port not in (ports.NONE, ports.CONTROLLER):
            raise P4vsError(f"{quoted(text)} cannot be watched; write a port's number or name")
        return None if port == ports.NONE else port

    def _warn_of_ignored(self, actions: tuple[a.Action, ...], text: str) -> None:
        outputs = [
            action for action in filter(fits_action_set, actions) if isinstance(action, (a.Output, a.Controller))
        ]
        for word in map(str, (*(action for action in actions if not fits_action_set(action)), *outputs[:-1])):
            reason = "a bucket is an action set, which keeps one output and only some kinds of action"
            self._report.warn("weakened", f"{quoted(word)} is ignored, as in Open vSwitch; {reason}", text, word)

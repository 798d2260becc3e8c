"""Writes docs/support.md from the field table and the action parsers."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from p4vs._flow import slots as s
from p4vs._flow.field_names import REFUSED_FIELDS
from p4vs._flow.fields import FIELDS, Field
from p4vs._rules.action_syntax.reader import PARSERS, PORT_ACTIONS, REFUSED_ACTIONS

_INTRODUCTION = """\
# What runs where

<!-- Made by `python -m p4vs._answers.support_table`. -->

p4vs reads the whole language of Open vSwitch 3.1, but for what is listed as refused. *Datapath* means that the P4
program does it for each packet. *Controller* means that translation does it once for each megaflow, and that later
packets still cost no upcall. [architecture.md](architecture.md) lists the exceptions.
"""

# Patterns for the actions' words. The first that fits decides.
_ACTIONS = (
    ("output|enqueue|flood|all|in_port|local", "datapath", "Truncation too. [Queues](ovsdb.md#queues) need OVSDB."),
    ("set_field|load|move|pop|mod_.*|set_(nw|vlan|mpls)_.*", "datapath", "The controller works the new value out."),
    ("(push|pop|strip)_(vlan|mpls)|dec_(mpls_)?ttl", "datapath", "A lookup after the last label's pop is a new pass."),
    ("set_tunnel(64)?|delete_field", "datapath", "See [tunnels.md](tunnels.md)."),
    ("ct|ct_clear|nat", "datapath", "See [conntrack.md](conntrack.md)."),
    ("meter|debug_recirc", "datapath", ""),
    ("check_pkt_larger", "datapath", "The megaflow matches the leading bits of the length."),
    ("group", "both", "A select group hashes in the datapath, unless its method is `hash`."),
    ("controller", "both", ""),
    ("normal|learn|fin_timeout", "controller", "A packet that has something new to teach is an upcall."),
    ("bundle(_load)?|multipath", "controller", "The megaflow matches the fields that are hashed."),
    ("goto_table|resubmit|table|clone|exit|conjunction|(write|clear)_actions", "controller", ""),
    ("write_metadata|push|(set|pop)_queue", "controller", ""),
    ("sample", "datapath", "The controller exports the chosen packets as [flow logs](flow-logs.md)."),
    ("note|debug_slow", "controller", "They do nothing."),
)


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |".replace("  ", " ")


def _table(*headings: str) -> Iterator[str]:
    yield from (_row(*headings), _row(*["---"] * len(headings)))


def _actions() -> Iterator[str]:
    yield from _table("Actions", "Run in", "Notes")
    left = [*PARSERS, *PORT_ACTIONS]
    for pattern, place, note in _ACTIONS:
        yield _row(_code(word for word in left if re.fullmatch(pattern, word)), place, note)
        left = [word for word in left if not re.fullmatch(pattern, word)]
    if left:
        raise ValueError(f"no row says where these actions run: {', '.join(left)}")
    yield _row(_code(REFUSED_ACTIONS), "refused", "")


def _field_row(family: list[Field]) -> str:
    first = family[0]
    names = _code((first.name, *first.aliases)) if len(family) == 1 else f"`{first.name}` to `{family[-1].name}`"
    place = "controller" if 1 << first.offset & s.PIPELINE_BITS else "datapath"
    flags = ("yes" if flag else "" for flag in (first.maskable, first.writable))
    return _row(names, str(first.width), first.prerequisite.advice.partition(", as ")[0], *flags, place)


def _fields() -> Iterator[str]:
    yield from _table("Field", "Bits", "Needs", "Mask", "Writable", "Matched in")
    for _, family in groupby(FIELDS, lambda field: field.name.rstrip("0123456789")):
        yield _field_row(list(family))
    yield _row(_code(REFUSED_FIELDS), "", "", "", "", "refused")


def support_table() -> str:
    return "\n".join((_INTRODUCTION, "## Actions", "", *_actions(), "", "## Fields", "", *_fields(), ""))


if __name__ == "__main__":
    print(support_table(), end="")

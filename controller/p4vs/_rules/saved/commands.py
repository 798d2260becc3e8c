"""What the command lines of `ovs-ofctl` and `ovs-vsctl` would do to a bridge."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow.words import unknown
from p4vs._rules.ports import KINDS, ORDINARY

# The kind of statement that each command makes, and the word that starts it.
_CHANGES = {
    "add-flow": ("flow", "add"),
    "mod-flows": ("flow", "modify"),
    "del-flows": ("flow", "delete"),
    "add-group": ("group", "add"),
    "mod-group": ("group", "modify"),
    "del-groups": ("group", "delete"),
    "insert-buckets": ("group", "insert_bucket"),
    "remove-buckets": ("group", "remove_bucket"),
    "add-meter": ("meter", "add"),
    "mod-meter": ("meter", "modify"),
    "del-meter": ("meter", "delete"),
    "del-meters": ("meter", "delete"),
    "add-tlv-map": ("tlv", "add"),
    "del-tlv-map": ("tlv", "delete"),
}
CHANGE = re.compile(r"\b(?:add|mod|del|replace)-(?:flow|group|meter|tlv-map)s?\b", re.IGNORECASE)
FROM_FILES = {"add-flows": "flow", "replace-flows": "flow", "bundle": "flow", "add-groups": "group"}
NOT_FOLLOWED = ("mod-port", "mod-table", "set-frags")
_CHANGES_NOTHING = re.compile(
    r"(dump|parse|diff|get|queue|meter|ct|ofp)-.*|show|monitor|snoop|probe|ping|benchmark|packet-out"
)
_TAKES_A_VALUE = ("-O", "-F", "-P", "-t", "-p", "-c", "-C", "--protocols", "--flow-format", "--timeout")


class Ofctl(NamedTuple):
    name: str
    bridge: str
    argument: str
    options: tuple[str, ...]  # with their values

    @property
    def change(self) -> tuple[str, str] | None:
        """The kind of its statement and the word that starts it, if it takes one."""
        if self.name not in _CHANGES:
            return None
        kind, word = _CHANGES[self.name]
        if "--strict" in self.options and kind == "flow" and word != "add":
            word += "_strict"
        if "--may-create" in self.options and self.name == "mod-group":
            word = "add_or_mod"
        is_first_version = not re.search(r"(?i)OpenFlow1[1-5]|--bundle", " ".join(self.options))
        return "openflow10" if self.name == "mod-flows" and is_first_version else kind, word


def arguments_of(program: str, words: list[str]) -> list[str] | None:
    """The words after the program, wherever `sudo`, `kubectl exec` or the like put it."""
    if words and words[0] not in ("echo", "printf", "which", "type", "man"):
        for at, word in enumerate(words):
            if word.lower().removesuffix(".exe").rpartition("/")[2] == program:
                return words[at + 1 :]
    return None


def parse_ofctl(arguments: list[str]) -> Ofctl | None:
    options, others = [], []
    remaining = iter(arguments)
    for word in remaining:
        if word.startswith("-") and word != "-":
            options.append(f"{word} {next(remaining, '')}" if word in _TAKES_A_VALUE else word)
        else:
            others.append(word)
    if not others:
        return None
    name, known = others[0].lower(), (*_CHANGES, *FROM_FILES, *NOT_FOLLOWED)
    if name not in known and not _CHANGES_NOTHING.fullmatch(name):
        raise unknown("ovs-ofctl command", others[0], (*known, "dump-flows"), "write one like add-flow")
    if name in known and (len(others) < 2 or "=" in others[1]):
        raise P4vsError(f"{name} needs a bridge; write it like {name} br0 ...").within(others[0])
    return Ofctl(name, "".join(others[1:2]), " ".join(others[2:]), tuple(options))


def added_ports(arguments: list[str]) -> Iterator[str]:
    """A line of ports.txt for each port that an `ovs-vsctl` command gives a number."""
    settings: dict[str, dict[str, str]] = {}
    for part in " ".join(arguments).split(" -- "):
        words = [word for word in part.split() if not word.startswith("--")]
        if len(words) > 2 and words[0] in ("add-port", "set"):
            pairs = (re.sub(r"^(options|other[_-]config):", "", word).partition("=") for word in words[3:])
            settings.setdefault(words[2], {}).update((key, value.strip('"')) for key, _, value in pairs if value)
    for name, given in settings.items():
        if (number := given.pop("ofport_request", "")).isdecimal():
            kind = given.pop("type", "")
            options = " ".join(f"{key}={value}" for key, value in given.items())
            yield f"{number} {name} {kind if kind in KINDS else ORDINARY} {options}"

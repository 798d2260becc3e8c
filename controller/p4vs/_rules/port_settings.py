"""The options of a port that decide how it switches, with Open vSwitch's names and defaults."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from p4vs._errors import P4vsError
from p4vs._flow.forms import parse_number
from p4vs._flow.protocols import ETH_QINQ, ETH_VLAN
from p4vs._flow.words import one_of, quoted

_MODES = ("access", "trunk", "native-tagged", "native-untagged", "dot1q-tunnel")
_PRIORITY_TAGS = {"false": "never", "true": "if-nonzero"} | {word: word for word in ("never", "if-nonzero", "always")}


def _one_of(choices: Mapping[str, object], text: str) -> object:
    return choices[one_of("value", text, choices)]


def _vlan(text: str) -> int:
    return parse_number(text.lstrip("0") or "0", 12)


def _vlans(text: str) -> frozenset[int] | None:
    vlans: set[int] = set()
    for part in set(filter(None, text.strip("[]").split(","))):
        first, _, last = part.partition("-")
        if not (run := range(_vlan(first), _vlan(last or first) + 1)):
            raise P4vsError(f"{quoted(part)} runs backwards; write the lower VLAN first")
        vlans.update(run)
    return frozenset(vlans) or None


_truth = partial(_one_of, {"true": True, "false": False})
# Each option's attribute of a Port, and its reader.
SETTINGS: dict[str, tuple[str, Callable[[str], object]]] = {
    "vlan_mode": ("vlan_mode", partial(_one_of, {mode: mode for mode in _MODES})),
    "tag": ("tag", lambda text: None if text == "[]" else _vlan(text)),
    "trunks": ("trunks", _vlans),
    "cvlans": ("cvlans", _vlans),
    "priority-tags": ("priority_tags", partial(_one_of, _PRIORITY_TAGS)),
    "qinq-ethtype": ("qinq_ethtype", partial(_one_of, {"802.1ad": ETH_QINQ, "802.1q": ETH_VLAN})),
    "protected": ("protected", _truth),
    "no-flood": ("no_flood", _truth),
    "link_state": ("link_down", partial(_one_of, {"up": False, "down": True})),
}


def read_settings(options: Mapping[str, str]) -> dict[str, Any]:
    """The attributes of a Port that these options give."""
    settings: dict[str, Any] = {}
    for key, text in options.items():
        if key in SETTINGS:
            attribute, read = SETTINGS[key]
            try:
                settings[attribute] = read(text)
            except P4vsError as error:
                raise error.within(key, text, label=key) from None
    mode = settings.setdefault("vlan_mode", "trunk" if settings.get("tag") is None else "access")
    settings["tag"] = None if mode == "trunk" else settings.get("tag") or 0
    if mode in ("access", "dot1q-tunnel"):
        settings.pop("trunks", None)
    return settings

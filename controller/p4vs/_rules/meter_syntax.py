"""Reads the commands that add, change and delete meters, and applies them."""

import re
from functools import partial

from p4vs._errors import P4vsError
from p4vs._flow.words import one_of, quoted
from p4vs._rules.meters import LAST_METER, Band, Meter
from p4vs._rules.report import Report
from p4vs._rules.tokens import Reader, flag, number, read_arguments, split_words

FLAGS = ("kbps", "pktps", "burst", "stats")
_COMMANDS = ("add", "modify", "delete")
_ARGUMENTS: dict[str, Reader] = {
    "meter": lambda text: None if text.lower() == "all" else number(32, 1, LAST_METER)(text),
    **dict.fromkeys(FLAGS, flag),
}
_BAND_ARGUMENTS: dict[str, Reader] = {
    "type": partial(one_of, "band type", choices=("drop", "dscp_remark")),
    "rate": number(32, 1),
    "burst_size": number(32),
    "prec_level": number(8),
}


def apply_meter_command(meters: dict[int, Meter], text: str, report: Report) -> list[int]:
    """Returns the meters that it deleted."""
    head, *bands = re.split(r"(?i)\bbands?=", text)
    words = split_words(head)
    command = words.pop(0).lower() if words and words[0].lower() in _COMMANDS else "add"
    flags = read_arguments(words, _ARGUMENTS, "meter setting")
    meter_id = flags.pop("meter", None)
    if command == "delete":
        return [each for each in (tuple(meters) if meter_id is None else (meter_id,)) if meters.pop(each, None)]
    before, *band_texts = re.split(r"(?i)(?<![^\s,])(?=type=)", " ".join(bands))
    if meter_id is None or not band_texts or split_words(before):
        raise P4vsError(f"{quoted(text)} is not a meter; write one like meter=1 pktps bands=type=drop rate=100")
    if ("kbps" in flags) == ("pktps" in flags):
        raise P4vsError("a meter needs one unit; write kbps or pktps")
    read = tuple(_read_band(each, "burst" in flags) for each in band_texts)
    old, meter = meters.get(meter_id), Meter(meter_id, frozenset(flags), read, report.file, report.line)
    if command == "add" and old and old != meter:
        raise P4vsError(f"meter {meter_id} is already defined, on line {old.line}; use 'modify' to change it")
    if command == "modify" and not old:
        raise P4vsError(f"'modify' needs meter {meter_id} to exist; add it first")
    meters[meter_id] = meter
    return []


def _read_band(text: str, bursts: bool) -> Band:
    given = read_arguments(split_words(text), _BAND_ARGUMENTS, "band setting")
    if "rate" not in given:
        complaint = "a band needs a rate; write it like type=drop rate=100"
    elif bool(given.get("burst_size")) != bursts:
        complaint = "a band has a burst_size exactly when its meter has the flag 'burst'; give both or neither"
    elif bool(given.get("prec_level")) != (given["type"] == "dscp_remark"):
        complaint = "a band has a prec_level exactly when its type is dscp_remark; give both or neither"
    else:
        return Band(**given)
    raise P4vsError(complaint).within(text)

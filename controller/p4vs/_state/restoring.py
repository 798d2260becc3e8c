"""Makes a switch's tables from the state, and from RULES if that is given too."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from typing import Any, get_args

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted
from p4vs._learning.change import Change
from p4vs._learning.lessons import SeenStation
from p4vs._learning.life import Life
from p4vs._learning.tables import kept_alive_by
from p4vs._rules.groups import Group
from p4vs._rules.meters import Meter
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import parse_port_line
from p4vs._rules.tunnel_options import TunnelOption
from p4vs._state import budgets, items, values
from p4vs._state.journal import DamagedError
from p4vs._state.ledger import Ledger
from p4vs._translation.settings import Fragments, PortConfig
from p4vs._translation.translator import Translator
from p4vs._tunnels.slots import Address

_PORT_KINDS = ("port", items.PORTS_DECLARED)


@dataclass
class Restored:
    translator: Translator
    ledger: Ledger
    neighbours: dict[Address, bytes] = field(default_factory=dict)
    saved_budgets: budgets.Saved = field(default_factory=dict)


@contextmanager
def _reading(key: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError, P4vsError):
        raise DamagedError(f"its item {quoted(key)} is not one that this p4vs writes") from None


def _value(kind: str, text: str) -> Any:
    if kind == "option":
        return TunnelOption(*values.read(tuple[int, int, int], text))
    return values.read({"group": Group, "meter": Meter, "table": str}[kind], text)


def _saved_pipeline(given: dict[str, str], named: Pipeline) -> Pipeline:
    """For a start with no RULES. `named` has the command line's ports."""
    pipeline = replace(named, rules=[], ports=dict(named.ports))
    if not named.declared_ports and items.PORTS_DECLARED in given:
        pipeline.ports, pipeline.declared_ports = {}, True
    tables = items.numbered(pipeline) | {"table": pipeline.table_names}
    for key, text in given.items():
        kind, number = items.split(key)
        with _reading(key):
            if kind == "rule":
                pipeline.rules.append(items.read_rule(key, text).rule)
            elif kind not in _PORT_KINDS:
                tables[kind][int(number)] = _value(kind, text)
            elif kind == "port" and not named.declared_ports:
                port = parse_port_line(values.read(str, text))
                pipeline.ports[port.number] = port
    if len({rule.identity for rule in pipeline.rules}) < len(pipeline.rules):
        raise DamagedError("it has one rule twice")
    return pipeline


def _apply_rule(translator: Translator, key: str, text: str | None, now: float, wall_clock_lead: float) -> None:
    memory, change = translator.memory, Change()
    if text is None:
        memory.remove(list(filter(None, [memory.find(items.rule_of(key))])), "delete", change)
        return
    rule, is_learned, since = items.read_rule(key, text)
    born = now if since is None else min(since - wall_clock_lead, now)
    life = Life(0, 0, rule.idle_timeout, rule.hard_timeout, born, now, born, is_learned)
    if held := memory.find(rule):
        memory.modify(held, rule, life, change)
    else:
        memory.add(rule, life, change)


def _apply(restored: Restored, key: str, text: str | None, now: float) -> None:
    translator, (kind, name) = restored.translator, items.split(key)
    if (table := items.numbered(translator.pipeline).get(kind)) is not None:
        table.pop(int(name), None)
        table.update({} if text is None else {int(name): _value(kind, text)})
    elif text is None:
        raise KeyError(key)
    elif kind == "address":
        vlan, mac = name.split(" ")
        translator.memory.macs.see(SeenStation(int(vlan), int(mac, 16), values.read(int, text)), now)
    elif kind == "neighbour":
        restored.neighbours[ip_address(name)] = int.from_bytes(values.read(bytes, text)).to_bytes(6)
    elif kind == budgets.KIND:
        restored.saved_budgets |= budgets.read_item(name, text)
    elif kind == "port-config":
        ports = {**translator.settings.ports, int(name): PortConfig(values.read(int, text))}
        translator.settings = replace(translator.settings, ports=ports)
    elif key == items.FRAGMENTS:
        fragments = {each: each for each in get_args(Fragments)}[values.read(str, text)]
        translator.settings = replace(translator.settings, fragments=fragments)
    elif key != items.AWAITS_RULES:
        raise KeyError(key)


def _outdated(before: Ledger, after: Ledger) -> Iterator[str]:
    """What was set or learned for a port, or by a rule, that RULES no longer has as it was."""
    edited = {key: text for key, text in before.given.items() if after.given.get(key) != text}
    for key, text in after.changed.items() if edited else ():
        kind, name = items.split(key)
        if (kind == "address" and f"port {text}" in edited) or (kind == "port-config" and f"port {name}" in edited):
            yield key


def _remove_orphans(translator: Translator, before: Ledger, after: Ledger) -> None:
    """What was learned with `delete_learned` goes with its rule, as at a reload."""
    teachers = []
    for key, text in before.given.items():
        if "delete_learned" in text and key.startswith("rule ") and after.given.get(key) != text:
            with _reading(key):
                teachers.append(items.read_rule(key, text).rule)
    memory = translator.memory
    if orphans := kept_alive_by(teachers) and kept_alive_by(teachers) - kept_alive_by(memory.lives):
        going = [
            rule for rule, life in memory.lives.items() if life.is_learned and (rule.table, rule.cookie) in orphans
        ]
        memory.remove(going, "delete", Change())
        after.apply(dict.fromkeys(map(items.rule_key, going)))


def restore(saved: Ledger, loaded: Translator, has_rules: bool, now: float, wall_clock_lead: float) -> Restored:
    """`loaded` is what the command line gives, and may be changed."""
    if has_rules:
        translator, given = loaded, items.given_by(loaded.pipeline)
    else:
        translator = Translator(_saved_pipeline(saved.given, loaded.pipeline), loaded.refinements)
        given = {key: text for key, text in saved.given.items() if items.split(key)[0] not in _PORT_KINDS}
        given = items.port_items(translator.pipeline) | given
    ledger = saved.with_given(given)
    ledger.apply(dict.fromkeys(_outdated(saved, ledger)))
    restored, memory = Restored(translator, ledger), translator.memory
    memory.start(now)
    for key, text in ledger.changed.items():
        with _reading(key):
            if key.startswith("rule "):
                _apply_rule(translator, key, text, now, wall_clock_lead)
            else:
                _apply(restored, key, text, now)
    translator.configure(translator.settings)
    _remove_orphans(translator, saved, ledger)
    ledger.apply(dict.fromkeys(items.rule_key(event.rule) for event in memory.expire(now).events))
    memory.departed.clear()
    translator.pipeline.rules = [rule for rule, life in memory.lives.items() if not life.is_learned]
    return restored

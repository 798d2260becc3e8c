"""Flow mods."""

from functools import partial

from p4vs._openflow.agent import Agent
from p4vs._openflow.requests.checks import checked, options_matched
from p4vs._openflow.requests.registry import changes
from p4vs._openflow.selection import selected
from p4vs._openflow.session import Session, Step
from p4vs._openflow.transactions import Transaction
from p4vs._rules.consistency import promise_of
from p4vs._rules.rule import ALL_TABLES, LAST_TABLE, Rule
from p4vs._rules.statements import MAX_RULES
from p4vs._wire.errors import Error, require
from p4vs._wire.flows import FlowMod, read_flow_mod
from p4vs._wire.messages import Request
from p4vs._wire.versions import V10


def _check(transaction: Transaction, mod: FlowMod, table: int) -> None:
    rule, pipeline = mod.rule, transaction.bridge.pipeline
    checked(rule.actions, table, promise_of(rule.value, rule.mask), transaction.session.version != V10).check(pipeline)
    require(options_matched(rule) <= pipeline.tlv_map.keys(), Error.UNMAPPED_OPTION)


def _overlaps(one: Rule, other: Rule) -> bool:
    same_packets = not (one.value ^ other.value) & one.mask & other.mask
    return one.priority == other.priority and same_packets and one.identity != other.identity


def _add(mod: FlowMod, transaction: Transaction) -> None:
    rule, tables = mod.rule, transaction.bridge.memory
    _check(transaction, mod, rule.table)
    if "check_overlap" in rule.flags:
        require(not any(_overlaps(rule, other) for other in tables.within(rule.table, 0, 0)), Error.OVERLAP)
    require(len(tables.lives) < MAX_RULES or tables.find(rule), Error.TABLE_FULL)
    require(transaction.make_room(rule), Error.TABLE_FULL)
    transaction.add_rule(rule, "reset_counts" in rule.flags)
    if before := transaction.events[-1].before:
        transaction.overwritten.append(before[0])


def _chosen(mod: FlowMod, transaction: Transaction) -> list[Rule]:
    priority = mod.rule.priority if mod.command.endswith("_strict") else None
    return selected(transaction.bridge.memory, mod.selection, priority)


def _modify(mod: FlowMod, transaction: Transaction) -> None:
    new, rules = mod.rule, _chosen(mod, transaction)
    for table in {rule.table for rule in rules} or (new.table,):
        _check(transaction, mod, table)
    for rule in rules:
        transaction.modify_rule(
            rule, new.actions, new.cookie if mod.sets_cookie else rule.cookie, "reset_counts" in new.flags
        )
    if not rules and mod.sets_cookie and not mod.selection.match.cookie_mask:
        _add(mod, transaction)


def _delete(mod: FlowMod, transaction: Transaction) -> None:
    transaction.remove_rules(_chosen(mod, transaction))


@changes("flow_mod")
def _flow_mod(agent: Agent, session: Session, request: Request) -> Step:
    mod = read_flow_mod(request, session.table_in_command)
    require(mod.selection.table <= LAST_TABLE or mod.selection.table == ALL_TABLES, Error.BAD_FLOW_TABLE)
    return partial({"add": _add, "modify": _modify, "delete": _delete}[mod.command.removesuffix("_strict")], mod)

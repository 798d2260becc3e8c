"""Table mods, the map of tunnel options, and flushing connections."""

from functools import partial

from p4vs._openflow.agent import Agent
from p4vs._openflow.requests.checks import needs_of, options_matched
from p4vs._openflow.requests.registry import answers, changes
from p4vs._openflow.session import Session, Step
from p4vs._openflow.switch import Work
from p4vs._openflow.transactions import Transaction
from p4vs._rules.rule import ALL_TABLES, LAST_TABLE
from p4vs._rules.statements import MAX_RULES
from p4vs._rules.tunnel_options import TunnelOption
from p4vs._wire import tables as wire
from p4vs._wire.connections import read_flush
from p4vs._wire.errors import Error, require
from p4vs._wire.messages import Request, parts, reply

_TABLES = range(LAST_TABLE + 1)
_LONGEST_OPTION = 124


@changes("table_mod")
def _table_mod(agent: Agent, session: Session, request: Request) -> Step:
    """What it sets is only kept: limits and eviction come from OVSDB."""
    table, config = wire.read_table_mod(request)
    require(table in _TABLES or table == ALL_TABLES, Error.BAD_TABLE_TO_MODIFY)
    configs = dict.fromkeys(_TABLES if table == ALL_TABLES else (table,), config)
    return lambda transaction: transaction.afterwards.append(partial(agent.table_configs.update, configs))


@answers("tables")
def _describe(agent: Agent, session: Session, request: Request) -> Work:
    free = max(MAX_RULES - len(agent.switch.bridge.memory.lives), 0) * 100 // MAX_RULES
    configs = (agent.table_configs.get(number, wire.TableConfig()) for number in _TABLES)
    return parts(request, (wire.table_description(number, config, free) for number, config in enumerate(configs)))


@answers("table_statistics")
def _table_statistics(agent: Agent, session: Session, request: Request) -> Work:
    yield from agent.switch.counted()
    memory, names = agent.switch.bridge.memory, agent.switch.bridge.pipeline.table_names
    most = {number: limit.most for number, limit in memory.limits.items()}
    counts = ((memory.sizes[n], memory.matches[n] + memory.misses[n], memory.matches[n]) for n in _TABLES)
    entries = (
        wire.table_statistics(n, names.get(n, ""), most.get(n, MAX_RULES), each, request.version)
        for n, each in enumerate(counts)
    )
    yield from parts(request, entries)


@answers("table_features")
def _table_features(agent: Agent, session: Session, request: Request) -> Work:
    require(not request.body, Error.TABLE_FEATURES_FIXED)
    names = agent.switch.bridge.pipeline.table_names
    return parts(request, wire.table_features(names, MAX_RULES, request.version))


answers("options")(lambda agent, _, request: reply(request, wire.option_table(agent.switch.bridge.pipeline.tlv_map)))


def _map_options(command: str, mappings: list[tuple[int, TunnelOption]], transaction: Transaction) -> None:
    tlv_map = transaction.bridge.pipeline.tlv_map
    if command == "add":
        for index, option in mappings:
            require(index not in tlv_map, Error.OPTION_MAPPED)
            require(all(other[:2] != option[:2] for other in tlv_map.values()), Error.OPTION_REPEATED)
            transaction.set_option(index, option)
        require(sum(option.length for option in tlv_map.values()) <= wire.OPTION_BYTES, Error.OPTIONS_FULL)
        return
    going = set(tlv_map) if command == "clear" else tlv_map.keys() & {index for index, _ in mappings}
    for rule in transaction.bridge.memory.lives if going else ():
        require(going.isdisjoint(options_matched(rule) | needs_of(rule.actions).options), Error.OPTION_IN_USE)
    for index in going:
        transaction.set_option(index, None)


@changes("option_mod")
def _option_mod(agent: Agent, session: Session, request: Request) -> Step:
    command, mappings = wire.read_option_mod(request)
    for index, option in mappings:
        require(index < wire.OPTION_FIELDS, Error.BAD_OPTION_INDEX)
        require(option.length <= _LONGEST_OPTION and not option.length % 4, Error.BAD_OPTION_LENGTH)
    return partial(_map_options, command, mappings)


@changes("flush_zone", "flush_connections")
def _flush(agent: Agent, session: Session, request: Request) -> Step:
    selection = read_flush(request)
    return lambda transaction: transaction.afterwards.append(partial(agent.switch.connections.flush, selection))

"""The drops and the balance for a person to read."""

from collections.abc import Iterator, Mapping
from typing import Any

from p4vs._drops.books import Balance
from p4vs._drops.names import MEANINGS
from p4vs._flow.port_numbers import format_port
from p4vs._flow.words import printable


def _port(number: int, names: Mapping[int, str]) -> str:
    shown, name = format_port(number), printable(names.get(number, ""))
    return f"port {shown} ({name})" if name and name != shown else f"port {shown}"


def _cause(cause: Mapping[str, Any], names: Mapping[int, str]) -> str:
    if "meter" in cause:
        return f"meter={cause['meter']}"
    where = f"table={cause['table']}"
    if "priority" in cause:
        where += f" cookie={cause['cookie']:#x} " + ",".join(
            filter(None, (f"priority={cause['priority']}", cause["match"]))
        )
    if "file" in cause:
        where += f" ({printable(cause['file'])}:{cause['line']})"
    return f"from {_port(cause['port'], names)}: {where}"


def _balance(balance: Balance) -> Iterator[str]:
    yield "Balance:"
    for side, terms in (("in", balance["in"]), ("out", balance["out"] | {"dropped": balance["dropped"]})):
        shown = (f"{count} {term}" for term, count in terms.items() if count or term in ("received", "sent", "dropped"))
        yield f"  {side + ':':13}{sum(terms.values())} = {' + '.join(shown)}"
    yield f"  unaccounted: {balance['unaccounted']}"


def format_drops(statistics: Mapping[str, Any], names: Mapping[int, str]) -> str:
    lines = [] if statistics["drops_by_port"] else ["No packet was dropped."]
    for port, counts in statistics["drops_by_port"].items():
        lines.append(f"From {_port(port, names)}:")
        lines += (f"  {count:12}  {name:24}  {MEANINGS.get(name, '')}".rstrip() for name, count in counts.items())
    if causes := statistics["drop_causes"]:
        lines.append("Heaviest causes:")
        lines += (f"  {cause['packets']:12}  {cause['reason']:24}  {_cause(cause, names)}" for cause in causes)
    balance = statistics["balance"]
    lines += _balance(balance) if balance else ["This target keeps no balance, and does not count drops by port."]
    return "".join(f"{line}\n" for line in lines)

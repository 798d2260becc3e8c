"""The commands that show and set the ports' budgets."""

from collections.abc import Sequence
from typing import Any

from p4vs._cache.by_port import set_budgets, usage_by_port
from p4vs._control.switch_commands import Answer, Command
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import format_port
from p4vs._flow.words import quoted
from p4vs._openflow.switch import Switch
from p4vs._tenants.budgets import SYNTAX, Budget, Budgets, existing_port, parse_setting

_REMOVED_A_PIECE = 1000
_COUNTS = ("upcalls", "narrowed", "over_budget", "displaced")


def _ports(switch: Switch, arguments: Sequence[str]) -> list[int]:
    for argument in arguments:
        if not argument.startswith("port="):
            raise P4vsError(f"{quoted(argument)} is out of place; write port=PORT")
    return [existing_port(switch.cache.translator.pipeline, each.removeprefix("port=")) for each in arguments]


def _described(port: int, usage: dict[str, Any]) -> str:
    held = (f"{kind}={usage[kind]}" + (f"/{most}" if most else "") for kind, most in usage["budgets"].items())
    return ",".join((f"port={format_port(port)}", *held, *(f"{name}={usage[name]}" for name in _COUNTS)))


def _show(switch: Switch, arguments: Sequence[str]) -> Answer:
    yield None
    usages, default = usage_by_port(switch.cache, switch.connections), switch.cache.admission.budgets.default
    lines = ["default " + ",".join(f"{kind}={most}" for kind, most in zip(Budget._fields, default, strict=True))]
    lines += (_described(port, usages[port]) for port in _ports(switch, arguments) or usages)
    return "".join(f"{line}\n" for line in lines)


def _put_in_force(switch: Switch, budgets: Budgets) -> Answer:
    cache, before = switch.cache, switch.cache.admission.budgets
    set_budgets(cache, switch.connections, budgets)
    try:
        cache.admission.save_budgets(budgets)
    except P4vsError:
        set_budgets(cache, switch.connections, before)
        raise
    excess = cache.admission.excess()
    for start in range(0, len(excess), _REMOVED_A_PIECE):
        going = list(filter(cache.megaflows.is_live, excess[start : start + _REMOVED_A_PIECE]))
        cache.remove(going)
        cache.counts.evicted += len(going)
        yield None
    return ""


def _set(switch: Switch, arguments: Sequence[str]) -> Answer:
    if not arguments:
        raise P4vsError(f"write budget/set {SYNTAX}, like port=1,masks=64")
    budgets = switch.cache.admission.budgets.changed(map(parse_setting, arguments), switch.cache.translator.pipeline)
    return (yield from _put_in_force(switch, budgets))


def _delete(switch: Switch, arguments: Sequence[str]) -> Answer:
    if not arguments:
        raise P4vsError("write budget/del port=PORT")
    return (yield from _put_in_force(switch, switch.cache.admission.budgets.without(_ports(switch, arguments))))


BUDGET_COMMANDS: dict[str, Command] = {"budget/del": _delete, "budget/set": _set, "budget/show": _show}

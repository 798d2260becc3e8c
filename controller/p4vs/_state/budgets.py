"""The budgets that commands have changed. Each item has an amount, and the one that the options gave at the time."""

from collections.abc import Mapping

from p4vs._state import values
from p4vs._tenants.budgets import Budget, Budgets

KIND = "budget"
_DEFAULT = "default"

Subject = tuple[int | None, str]  # a port or the default, and a kind of budget
Saved = dict[Subject, tuple[int | None, int | None]]  # None: the port follows the default


def _amounts(budgets: Budgets) -> dict[Subject, int]:
    owners: Mapping[int | None, Mapping[str, int]] = {None: budgets.default._asdict()} | dict(budgets.own)
    return {(port, kind): amount for port, amounts in owners.items() for kind, amount in amounts.items()}


def items_of(budgets: Budgets, given: Budgets) -> dict[str, str]:
    now, before = _amounts(budgets), _amounts(given)
    return {
        f"{KIND} {_DEFAULT if port is None else port} {kind}": values.written(pair)
        for port, kind in now | before
        if len(set(pair := (now.get((port, kind)), before.get((port, kind))))) > 1
    }


def read_item(name: str, text: str) -> Saved:
    (port, kind), (amount, given) = name.split(" "), values.read(tuple[int | None, int | None], text)
    if kind not in Budget._fields or (amount or 0) >> 32:
        raise ValueError(name)
    return {(None if port == _DEFAULT else int(port), kind): (amount, given)}


def with_saved(given: Budgets, saved: Saved) -> Budgets:
    """Where an option has been edited, that is the later word."""
    before = _amounts(given)
    amounts = before | {subject: amount for subject, (amount, then) in saved.items() if before.get(subject) == then}
    default, own = given.default, dict[int, dict[str, int]]()
    for (port, kind), amount in amounts.items():
        if amount is None:
            continue
        if port is None:
            default = default._replace(**{kind: amount})
        else:
            own.setdefault(port, {})[kind] = amount
    return Budgets(default, own)

"""The option that gives ports their budgets."""

from collections.abc import Sequence
from typing import Annotated

import typer

from p4vs._errors import P4vsError
from p4vs._tenants.budgets import Budget, BudgetSetting, parse_setting

Budgets = Annotated[
    list[str] | None,
    typer.Option(
        "--budget",
        metavar="[port=PORT,]KIND=N",
        help="The most megaflows, masks or connections for that port, or for each. 0 is no budget. May be repeated."
        f"  [default: masks={Budget().masks}]",
    ),
]


def budget_settings(arguments: Sequence[str] | None) -> tuple[BudgetSetting, ...]:
    try:
        return tuple(map(parse_setting, arguments or ()))
    except P4vsError as error:
        raise P4vsError(f"--budget: {error}") from None

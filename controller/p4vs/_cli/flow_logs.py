"""The options of `run` for flow logs."""

from typing import Annotated

import typer

Collectors = Annotated[
    list[str] | None,
    typer.Option(metavar="SET=HOST[:PORT]", help="The collector for `sample` actions of this set. May be repeated."),
]
SampleLimit = Annotated[
    int, typer.Option(min=1, max=1_000_000, metavar="N", help="The most sampled packets a second, for all sets.")
]

"""`--format json`: one object on standard output, whether the command succeeds or not."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated

import typer

from p4vs._errors import P4vsError

JSON_VERSION = 1


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"


Format = Annotated[TextOrJson, typer.Option("--format", help="For people, or for programs.")]


def as_json(data: Mapping[str, object]) -> str:
    return json.dumps({"format": JSON_VERSION, **data}, indent=2) + "\n"


def print_json(data: Mapping[str, object]) -> None:
    print(as_json(data), end="")


@contextmanager
def errors_as(form: str) -> Iterator[None]:
    try:
        yield
    except P4vsError as error:
        if form == TextOrJson.JSON:
            print_json({"errors": [{"message": str(error)}]})
        raise

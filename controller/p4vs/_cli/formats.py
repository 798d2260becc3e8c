"""`--format json`: one object on standard output, whether the command succeeds or not."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated

import typer

from p4vs._answers import results
from p4vs._errors import LoadError, P4vsError, Problem
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.rule import Rule

JSON_VERSION = 1


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"


Format = Annotated[TextOrJson, typer.Option("--format", help="For people, or for programs.")]


def as_json(data: Mapping[str, object]) -> str:
    return json.dumps({"format": JSON_VERSION, **data}, indent=2) + "\n"


def print_json(data: Mapping[str, object]) -> None:
    print(as_json(data), end="")


def warnings_of(pipeline: Pipeline) -> dict[str, object]:
    return {"warnings": [warning._asdict() for warning in pipeline.warnings]}


def rule_place(rule: results.Rule | Rule) -> dict[str, object]:
    return {"table": rule.table, "file": rule.file, "line": rule.line}


def megaflow_data(megaflow: results.Megaflow) -> dict[str, object]:
    fields = {name: {"value": hex(value), "mask": hex(mask)} for name, (value, mask) in megaflow.fields.items()}
    return {**vars(megaflow), "fields": fields, "rules": list(map(rule_place, megaflow.rules))}


@contextmanager
def errors_as(form: str) -> Iterator[None]:
    try:
        yield
    except P4vsError as error:
        if form == TextOrJson.JSON:
            problems = error.problems if isinstance(error, LoadError) else ()
            unplaced = dict.fromkeys(Problem._fields) | {
                "message": str(error),
                "suggestion": error.suggestion,
                "kind": "error",
            }
            print_json({"errors": [problem._asdict() for problem in problems] or [unplaced]})
        raise

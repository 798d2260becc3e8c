"""Writes pipelines to disk, and reads what lint says of them."""

from p4vs._answers.lint.checks import lint
from p4vs._answers.lint.subject import Subject
from p4vs._rules.load import load_pipeline

HOSTILE = """<script>alert(1)</script>&amp;\\N"];a->b[x='<img src=x>"""


def write_pipeline(folder, flows, **others):
    """As in `write_pipeline(folder, "...", groups="...")`. A semicolon also ends a line."""
    for name, text in {"flows": flows, **others}.items():
        (folder / f"{name}.txt").write_text(text.replace("; ", "\n") + "\n")
    return folder


def findings_of(folder, entries=()):
    return lint(Subject(load_pipeline(str(folder)), entries))

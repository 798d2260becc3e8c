"""Loads a pipeline from a rule file, standard input or a folder."""

import os
from collections.abc import Iterable
from pathlib import Path

from p4vs._rules.building import Progress, Source, build_pipeline
from p4vs._rules.packets import parse_packet, read_packets
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.text_files import read_standard_input, read_text

__all__ = ["Progress", "load_pipeline", "parse_packet", "parse_pipeline", "read_packets"]

_OPTIONAL_FILES = {"port": "ports", "table": "tables", "tlv": "tlv", "meter": "meters", "group": "groups"}
_STANDARD_INPUT = "<stdin>"


def load_pipeline(
    source: str,
    ports_file: Path | None = None,
    extra_ports: Iterable[int] = (),
    *,
    vlan_limit: int = 1,
    progress: Progress | None = None,
) -> Pipeline:
    """`extra_ports` are those that the command line names. They count only when there is no ports file."""
    path = Path(source)
    files = {}
    # Unlike Path's methods, these say no to a name that the system cannot look up, and reading it says why.
    if source != "-" and os.path.isdir(path):  # noqa: PTH112
        files = {kind: file for kind, name in _OPTIONAL_FILES.items() if os.path.lexists(file := path / f"{name}.txt")}
        path /= "flows.txt"
    if ports_file is not None:
        files["port"] = ports_file
    sources = [Source(kind, str(file), read_text(file)) for kind, file in files.items()]
    if source == "-":
        sources.append(Source("flow", _STANDARD_INPUT, read_standard_input(_STANDARD_INPUT)))
    else:
        sources.append(Source("flow", str(path), read_text(path)))
    return build_pipeline(sources, extra_ports, vlan_limit, progress)


def parse_pipeline(
    text: str,
    ports_text: str | None = None,
    extra_ports: Iterable[int] = (),
    file: str = "<rules>",
    *,
    groups_text: str = "",
    meters_text: str = "",
    tlv_text: str = "",
    tables_text: str = "",
    vlan_limit: int = 1,
    progress: Progress | None = None,
) -> Pipeline:
    """The same, from what the files would hold."""
    texts = {"port": ports_text, "table": tables_text, "tlv": tlv_text, "meter": meters_text, "group": groups_text}
    sources = [Source(kind, f"<{_OPTIONAL_FILES[kind]}>", each) for kind, each in texts.items() if each is not None]
    return build_pipeline([*sources, Source("flow", file, text)], extra_ports, vlan_limit, progress)

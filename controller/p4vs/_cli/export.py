"""Writes what other P4Runtime clients and compilers need."""

import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from p4vs._cli import options
from p4vs._folders import all_or_nothing


def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    target: options.TargetName = "dpdk",
    program: options.ProgramFile = None,
) -> None:
    """Write the P4 source, p4info.txtpb and the device config, for other P4Runtime clients."""
    from google.protobuf import text_format

    from p4vs._p4runtime.program import builtin_source, load_program
    from p4vs._targets.launch import find_target
    from p4vs_compiler.p4c import source_files

    chosen, compiled = find_target(target), load_program(program, target)
    with all_or_nothing(out) as folder:
        if program is None or program.suffix == ".p4":
            _copy_tree(source_files((program or builtin_source()).absolute()), folder)
        (folder / "p4info.txtpb").write_text(text_format.MessageToString(compiled.p4info))
        (folder / "p4vs.json").write_bytes(compiled.device_config)
        chosen.export(compiled, folder)
        print("\n".join(sorted(str(out / path.name) for path in folder.iterdir())))


def _copy_tree(files: list[Path], folder: Path) -> None:
    """The files keep their places relative to each other, so that their includes still work."""
    top = os.path.commonpath([file.parent for file in files])
    for file in files:
        copy = folder / file.relative_to(top)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)

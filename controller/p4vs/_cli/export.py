"""Writes what other P4Runtime clients and compilers need."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from p4vs._cli import options
from p4vs._folders import all_or_nothing, source_folder


def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    target: options.TargetName = "dpdk",
    program: options.ProgramFile = None,
) -> None:
    """Write the P4 source, p4info.txtpb and the device config, for other P4Runtime clients."""
    from google.protobuf import text_format

    from p4vs._p4runtime.program import load_program
    from p4vs._targets.launch import find_target

    chosen, compiled = find_target(target), load_program(program)
    with all_or_nothing(out) as folder:
        for source in source_folder("p4src").glob("*.p4") if program is None else ():
            shutil.copyfile(source, folder / source.name)
        (folder / "p4info.txtpb").write_text(text_format.MessageToString(compiled.p4info))
        (folder / "p4vs.json").write_bytes(compiled.device_config)
        chosen.export(compiled, folder)
        print("\n".join(sorted(str(out / path.name) for path in folder.iterdir())))

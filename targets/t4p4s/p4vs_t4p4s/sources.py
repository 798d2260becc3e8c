"""The files that a user builds with t4p4s, and the id that ties a binary to them."""

from dataclasses import dataclass
from pathlib import Path

from p4vs._building import digest
from p4vs._errors import P4vsError
from p4vs._folders import source_folder
from p4vs_compiler.backend import compile_program
from p4vs_compiler.errors import CompileError
from p4vs_compiler.lowering.lower import P4_FILE, lower
from p4vs_compiler.p4c import P4Program
from p4vs_dpdk.build import PROTO_ROOT, PROTOS, library_folders, runtime_files

_GLUE = source_folder("targets") / "t4p4s" / "glue"
_WITH_T4P4S = ("stages.c", "inline_fields.h")
_SEAM = ("stages.h", "lowered_metadata.h", "build_id.h")
_NEEDS_OUR_PARSER = "trains.h"


@dataclass(frozen=True)
class Sources:
    files: dict[str, bytes]  # by relative path
    build_id: str

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def _generated(program: P4Program) -> dict[str, bytes]:
    try:
        files = lower(program.device_config, program.p4info)
        # The runtime's description of the tables is the built-in target's. Its parser and controls stay out.
        built_in = compile_program(program.device_config, program.p4info)
    except CompileError as error:
        raise P4vsError(f"the t4p4s target cannot run this program: {error}; try --target dpdk") from None
    files |= {name: built_in[name] for name in ("program_info.c", "program_types.h")}
    return {name: text.encode() for name, text in files.items()}


def sources_for(program: P4Program) -> Sources:
    # The glue comes last, so that its pipeline.c replaces the runtime's.
    paths = [*runtime_files(library_folders(program)), *_GLUE.glob("*.[ch]")]
    ours = {path.name: path.read_bytes() for path in paths if path.name != _NEEDS_OUR_PARSER} | _generated(program)
    build_id = digest(*(digest(name, ours[name]) for name in sorted(ours)))
    ours["build_id.h"] = f'#pragma once\n\n#define P4VS_BUILD_ID "{build_id}"\n'.encode()

    files = {P4_FILE: ours.pop(P4_FILE)}
    files |= {f"with_t4p4s/{name}": ours.pop(name) for name in _WITH_T4P4S}
    files |= {f"with_t4p4s/{name}": ours[name] for name in _SEAM}
    files |= {f"runtime/{name}": content for name, content in ours.items()}
    files |= {f"proto/{name}.proto": (PROTO_ROOT / f"{name}.proto").read_bytes() for name in PROTOS}
    return Sources(files, build_id)

"""Builds the datapath for one P4 program and this CPU. Only three small files depend on the program."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import finsy.proto

import p4vs_compiler
from p4vs._building import Step, claimed, digest, make_all, prune, reuse, run, with_headers
from p4vs._errors import P4vsError
from p4vs._folders import cache_folder, source_folder
from p4vs_compiler.backend import compile_program
from p4vs_compiler.errors import CompileError
from p4vs_compiler.externs import libraries_of
from p4vs_compiler.p4c import P4Program
from p4vs_dpdk.toolchain import Toolchain, find_toolchain

RUNTIME = source_folder("targets") / "dpdk"
_PARTS = ("tables", "io", "pipeline", "p4runtime")
PROTO_ROOT = Path(finsy.proto.__file__).parent
PROTOS = ("p4/v1/p4runtime", "p4/config/v1/p4info", "p4/config/v1/p4types", "p4/v1/p4data", "google/rpc/status")
# Packing header fields into vectors costs more than it saves.
_TUNING = ["-march=native", "-mtune=generic", "-fno-tree-slp-vectorize"]
_WARNINGS = ["-Wall", "-Wextra"]


@dataclass(frozen=True)
class Datapath:
    binary: Path
    p4info: Path
    device_config: Path


class Runtime:
    """The steps that compile our own sources and P4Runtime's messages."""

    def __init__(self, tools: Toolchain) -> None:
        self.tools = tools
        self._objects = cache_folder() / "objects"
        self._protos = [PROTO_ROOT / f"{name}.proto" for name in PROTOS]
        self._stubs = cache_folder() / "stubs" / digest(tools.identity, self._protos)
        self._folders = [RUNTIME / part for part in _PARTS]

    def _step(self, source: Path, flags: list[str], includes: list[str], *inputs: str | set[Path]) -> Step:
        key = digest(self.tools.identity, " ".join(flags), *inputs)
        return Step(source.name, self._objects / f"{source.stem}-{key}.o", [*flags, *includes, "-c", str(source)])

    def c_step(self, source: Path, *more_includes: Path) -> Step:
        tools, folders = self.tools, [*self._folders, *more_includes]
        flags = [*tools.c, "-std=gnu17", "-O3", "-g1", "-D_GNU_SOURCE", *_WARNINGS, *tools.dpdk_flags, *_TUNING]
        includes = [f"-I{folder}" for folder in folders]
        return self._step(source, flags + tools.extra_flags, includes, with_headers(source, folders))

    def _cxx_step(self, source: Path, flags: list[str], *inputs: set[Path]) -> Step:
        base = [*self.tools.cxx, "-std=gnu++17", "-O1", *self.tools.grpc_flags]
        includes = ["-isystem", str(self._stubs), *(f"-I{folder}" for folder in self._folders)]
        return self._step(source, base + flags, includes, self._stubs.name, *inputs)

    def cxx_step(self, source: Path, *more_flags: str) -> Step:
        flags = [*_WARNINGS, "-Wno-deprecated-declarations", *self.tools.extra_flags, *more_flags]
        return self._cxx_step(source, flags, with_headers(source, self._folders))

    def stub_steps(self) -> list[Step]:
        return [self._cxx_step(self._stubs / f"{name}.pb.cc", ["-w"]) for name in (*PROTOS, f"{PROTOS[0]}.grpc")]

    def server_steps(self) -> list[Step]:
        return [*self.stub_steps(), *map(self.cxx_step, sorted((RUNTIME / "p4runtime").glob("*.cc")))]

    def generate_stubs(self) -> None:
        if reuse(self._stubs):
            return
        with claimed(self._stubs) as ours:
            if ours:
                partial = self._stubs.with_suffix(".partial")
                partial.mkdir(exist_ok=True)
                plugin = f"--plugin=protoc-gen-grpc={shutil.which('grpc_cpp_plugin')}"
                outputs = [f"--cpp_out={partial}", f"--grpc_out={partial}"]
                run("P4Runtime's stubs", ["protoc", f"-I{PROTO_ROOT}", plugin, *outputs, *map(str, self._protos)])
                partial.replace(self._stubs)


def runtime_files(libraries: list[Path]) -> list[Path]:
    """The sources that a program is linked with."""
    folders = [*(RUNTIME / part for part in _PARTS), *libraries]
    paths = [RUNTIME / "main.c", *(path for folder in folders for path in folder.iterdir())]
    return sorted(path for path in paths if path.suffix in (".c", ".cc", ".h"))


def library_folders(program: P4Program) -> list[Path]:
    """The C behind the program's extern functions: ours, or the user's in a folder that P4VS_LIBRARIES lists."""
    places = [RUNTIME, *(Path(place).absolute() for place in os.environ.get("P4VS_LIBRARIES", "").split(":") if place)]
    folders = []
    for name in libraries_of(program.device_config):
        found = [place / name for place in places if (place / name / f"{name}.h").is_file()]
        if not found:
            raise P4vsError(
                f"the program needs the library {name}; add the folder with {name}/{name}.h to P4VS_LIBRARIES"
            )
        folders.append(found[0])
    return folders


def _make(program: P4Program, tools: Toolchain, datapath: Datapath) -> None:
    folder, libraries = datapath.binary.parent, library_folders(program)
    for name, text in compile_program(program.device_config, program.p4info).items():
        (folder / name).write_text(text)
    datapath.p4info.write_bytes(program.p4info.SerializeToString(deterministic=True))
    datapath.device_config.write_bytes(program.device_config)
    runtime = Runtime(tools)
    runtime.generate_stubs()
    sources = [folder / "program_info.c", *(path for path in runtime_files(libraries) if path.suffix == ".c")]
    steps = runtime.server_steps() + [runtime.c_step(source, folder, *libraries) for source in sources]
    make_all("building the datapath for this CPU", steps)
    objects = [str(step.output) for step in steps]
    link = [*tools.cxx, *tools.extra_flags, *objects, *tools.libraries, "-pthread"]
    partial = datapath.binary.with_suffix(".partial")
    run("the datapath", [*link, "-o", str(partial)])
    partial.replace(datapath.binary)
    for kind in ("datapaths", "objects", "stubs", "p4c"):
        prune(cache_folder() / kind)


def _found_or_made(program: P4Program, tools: Toolchain) -> Datapath:
    compiler = Path(p4vs_compiler.__file__).parent.glob("*.py")
    sources = [*runtime_files(library_folders(program)), *compiler, Path(__file__)]
    p4info = program.p4info.SerializeToString(deterministic=True)
    folder = cache_folder() / "datapaths" / digest(repr(tools), sources, program.device_config, p4info)
    datapath = Datapath(folder / "p4vs-datapath", folder / "p4info.binpb", folder / "program.json")
    if reuse(folder) and datapath.binary.exists():
        return datapath
    with claimed(datapath.binary) as ours:
        if ours:
            _make(program, tools, datapath)
    return datapath


def build(program: P4Program) -> Datapath:
    tools = find_toolchain()
    try:
        return _found_or_made(program, tools)
    except CompileError as error:
        raise P4vsError(str(error)) from None
    except OSError as error:
        raise P4vsError(
            f"cannot build in {cache_folder()} ({error.strerror}); set P4VS_CACHE to another folder"
        ) from None

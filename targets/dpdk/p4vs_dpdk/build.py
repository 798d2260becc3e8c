"""Builds the datapath for one P4 program and this CPU. Only three small files depend on the program."""

import fcntl
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import finsy.proto

import p4vs_compiler
from p4vs._errors import P4vsError
from p4vs._folders import cache_folder, source_folder
from p4vs_compiler.backend import compile_program
from p4vs_compiler.errors import CompileError
from p4vs_compiler.p4c import P4Program
from p4vs_dpdk.steps import Step, digest, make_all, run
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


@contextmanager
def building() -> Iterator[None]:
    """One build at a time in a cache folder."""
    try:
        with (cache_folder() / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print("p4vs: waiting for another p4vs to finish building", file=sys.stderr, flush=True)
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise P4vsError(
            f"cannot build in {cache_folder()} ({error.strerror}); set P4VS_CACHE to another folder"
        ) from None


class Runtime:
    """The steps that compile our own sources and P4Runtime's messages."""

    def __init__(self, tools: Toolchain) -> None:
        self.tools = tools
        self._objects = cache_folder() / "objects"
        self._headers = digest(path for part in _PARTS for path in (RUNTIME / part).glob("*.h"))
        self._protos = [PROTO_ROOT / f"{name}.proto" for name in PROTOS]
        self._stubs = cache_folder() / "stubs" / digest(tools.identity, self._protos)
        self._includes = [f"-I{RUNTIME / part}" for part in _PARTS]

    def _step(self, source: Path, flags: list[str], includes: list[str], inputs: str) -> Step:
        key = digest(self.tools.identity, " ".join(flags), inputs, [source] if source.is_relative_to(RUNTIME) else "")
        return Step(source.name, self._objects / f"{source.stem}-{key}.o", [*flags, *includes, "-c", str(source)])

    def c_step(self, source: Path, generated: Path | None = None) -> Step:
        tools = self.tools
        flags = [*tools.c, "-std=gnu17", "-O3", "-g1", "-D_GNU_SOURCE", *_WARNINGS, *tools.dpdk_flags, *_TUNING]
        inputs = self._headers + digest([source], generated.glob("*.h") if generated else "")
        return self._step(
            source, flags + tools.extra_flags, self._includes + [f"-I{generated}"] * bool(generated), inputs
        )

    def server_steps(self) -> list[Step]:
        base = [*self.tools.cxx, "-std=gnu++17", "-O1", *self.tools.grpc_flags]
        includes = ["-isystem", str(self._stubs)]
        stubs = [self._stubs / f"{name}.pb.cc" for name in (*PROTOS, f"{PROTOS[0]}.grpc")]
        flags = [*base, *_WARNINGS, "-Wno-deprecated-declarations", *self.tools.extra_flags]
        return [self._step(source, [*base, "-w"], includes, self._stubs.name) for source in stubs] + [
            self._step(source, flags, includes + self._includes, self._stubs.name + self._headers)
            for source in sorted((RUNTIME / "p4runtime").glob("*.cc"))
        ]

    def generate_stubs(self) -> None:
        if self._stubs.exists():
            return
        partial = self._stubs.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        plugin = f"--plugin=protoc-gen-grpc={shutil.which('grpc_cpp_plugin')}"
        outputs = [f"--cpp_out={partial}", f"--grpc_out={partial}"]
        run("P4Runtime's stubs", ["protoc", f"-I{PROTO_ROOT}", plugin, *outputs, *map(str, self._protos)])
        partial.replace(self._stubs)


def build(program: P4Program) -> Datapath:
    tools = find_toolchain()
    sources = [path for pattern in ("*.c", "*.cc", "*.h") for path in RUNTIME.rglob(pattern)]
    sources += [*Path(p4vs_compiler.__file__).parent.glob("*.py"), Path(__file__)]
    p4info = program.p4info.SerializeToString(deterministic=True)
    folder = cache_folder() / "datapaths" / digest(repr(tools), sources, program.device_config, p4info)
    datapath = Datapath(folder / "p4vs-datapath", folder / "p4info.binpb", folder / "program.json")
    if datapath.binary.exists():
        return datapath
    try:
        generated = compile_program(program.device_config, program.p4info)
    except CompileError as error:
        raise P4vsError(str(error)) from None

    with building():
        if datapath.binary.exists():
            return datapath
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in generated.items():
            (folder / name).write_text(text)
        datapath.p4info.write_bytes(p4info)
        datapath.device_config.write_bytes(program.device_config)
        runtime = Runtime(tools)
        runtime.generate_stubs()
        own = [RUNTIME / "pipeline" / "pipeline.c", folder / "program_info.c"]
        steps = runtime.server_steps() + [runtime.c_step(source, folder) for source in own]
        steps += [runtime.c_step(source) for source in sorted(RUNTIME.rglob("*.c")) if source not in own]
        make_all("building the datapath for this CPU", steps)
        objects = [str(step.output) for step in steps]
        Step(
            "the datapath", datapath.binary, [*tools.cxx, *tools.extra_flags, *objects, *tools.libraries, "-pthread"]
        ).make()
    return datapath

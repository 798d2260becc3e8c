"""Builds the datapath and the harness with clang, for libFuzzer, both sanitizers and a count of lines run."""

import platform
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from p4vs._building import Step, make_all, run
from p4vs._errors import P4vsError
from p4vs_compiler.backend import compile_program
from p4vs_compiler.p4c import P4Program
from p4vs_dpdk.build import RUNTIME, Datapath, Runtime, library_folders, runtime_files
from p4vs_dpdk.toolchain import find_toolchain

HERE = Path(__file__).parent
_FLAGS = [
    *("-O1", "-g1", "-w", "-fsanitize=fuzzer-no-link,address,undefined", "-fno-sanitize-recover=all"),
    *("-fprofile-instr-generate", "-fcoverage-mapping"),
]
_LIBRARY = f"libclang_rt.fuzzer_no_main-{platform.machine()}.a"


def _libfuzzer() -> str:
    ask = ["clang", f"-print-file-name={_LIBRARY}"]
    found = subprocess.run(ask, capture_output=True, text=True).stdout.strip() if shutil.which("clang") else ""
    if not Path(found).is_file():
        raise P4vsError("cannot find clang with libFuzzer; install with `sudo apt install clang libclang-rt-dev llvm`")
    return found


def harness_steps(runtime: Runtime) -> list[Step]:
    return [
        runtime.c_step(HERE / "frames.c"),
        *(runtime.cxx_step(source, "-fno-access-control") for source in sorted(HERE.glob("*.cc"))),
    ]


def build(program: P4Program, folder: Path) -> Datapath:
    libfuzzer, usual = _libfuzzer(), find_toolchain()
    version = subprocess.run(["clang", "--version"], capture_output=True, text=True).stdout
    tools = replace(usual, c=["clang"], cxx=["clang++"], extra_flags=_FLAGS, identity=usual.identity + version)
    plain, fuzzed, libraries = Runtime(usual), Runtime(tools), library_folders(program)
    datapath = Datapath(folder / "fuzzer", folder / "p4info.binpb", folder / "program.json")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in compile_program(program.device_config, program.p4info).items():
        (folder / name).write_text(text)
    datapath.p4info.write_bytes(program.p4info.SerializeToString())
    datapath.device_config.write_bytes(program.device_config)
    plain.generate_stubs()
    fuzzed.generate_stubs()
    sources = [folder / "program_info.c", *(path for path in runtime_files(libraries) if path.suffix == ".c")]
    steps = [
        *plain.stub_steps(),  # protobuf's code is not ours to cover
        *(fuzzed.c_step(source, folder, *libraries) for source in sources),
        *map(fuzzed.cxx_step, sorted((RUNTIME / "p4runtime").glob("*.cc"))),
        *harness_steps(fuzzed),
    ]
    make_all("building the fuzzer", steps)
    objects = [str(step.output) for step in steps]
    link = [*tools.cxx, *_FLAGS, "-Wl,--wrap=p4runtime_start", *objects, libfuzzer, *tools.libraries, "-pthread"]
    run("the fuzzer", [*link, "-o", str(datapath.binary)])
    return datapath

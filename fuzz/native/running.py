"""Runs one of the two fuzzers, and then says which lines it reached."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from fuzz.native import seeds
from fuzz.native.build import build
from fuzz.native.steps import PORTS
from p4vs._cache.port_map import UNDERLAY_PORT
from p4vs._p4runtime.program import builtin_program
from tests.p4runtime.messages import PROGRAM as FEATURES

_DPDK = ["--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "--log-level=*:warning"]
_NOT_OURS = "^/usr/|/stubs/|/fuzz/native/"


def _print_coverage(binary: Path, profile: Path) -> None:
    if profile.exists() and shutil.which("llvm-cov"):
        merged = profile.with_suffix(".profdata")
        subprocess.run(["llvm-profdata", "merge", profile, "-o", merged], check=True)
        report = ["llvm-cov", "report", str(binary), f"-instr-profile={merged}", f"-ignore-filename-regex={_NOT_OURS}"]
        subprocess.run([*report, "-show-region-summary=false"], check=True)


def fuzz(target: str, folder: Path, captures: list[Path], options: list[str]) -> int:
    """Files among the options are run alone, in place of the corpus."""
    datapath = build(FEATURES if target == "p4runtime-features" else builtin_program(), folder / "build")
    corpus, profile, setup = folder / "corpus", folder / "lines.profraw", folder / "setup"
    environment = {**os.environ, "LLVM_PROFILE_FILE": str(profile), "UBSAN_OPTIONS": "print_stacktrace=1"}
    if target == "parser":
        setup.write_bytes(seeds.parser_setup())
        environment["P4VS_FUZZ_SETUP"] = str(setup)
    inputs = [] if any(Path(option).is_file() for option in options) else [str(corpus)]
    if inputs:
        corpus.mkdir(exist_ok=True)
        made = {"parser": seeds.parser_seeds(captures), "p4runtime": seeds.server_seeds()}
        for number, seed in enumerate(made.get(target) or seeds.feature_seeds()):
            (corpus / f"seed{number}").write_bytes(seed)
    own = ["--p4runtime=unused", f"--p4info={datapath.p4info}", f"--device-config={datapath.device_config}"]
    own += ["--buffers=8191", *(f"--port={port}:{port}=" for port in (*PORTS, UNDERLAY_PORT))]
    defaults = [f"-artifact_prefix={folder}/", "-max_len=8192", "-rss_limit_mb=4096", "-print_final_stats=1"]
    defaults.append("-entropic=0")  # with this many edges, its bookkeeping takes a third of the time
    profile.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(datapath.binary), *own, "--", *_DPDK, "---", *defaults, *options, *inputs]
        status = subprocess.run(command, env=environment | {"RUNTIME_DIRECTORY": scratch}).returncode
    if inputs:
        _print_coverage(datapath.binary, profile)
    return status

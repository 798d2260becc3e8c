"""The compilers and libraries that the datapath is built with."""

import os
import platform
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from p4vs._errors import P4vsError

# What is needed, and the Debian package that has it.
_PROGRAMS = {"pkg-config": "pkg-config", "protoc": "protobuf-compiler", "grpc_cpp_plugin": "protobuf-compiler-grpc"}
_LIBRARIES = {"libdpdk": "libdpdk-dev", "grpc++": "libgrpc++-dev", "protobuf": "libprotobuf-dev"}


def _compilers() -> tuple[list[str], list[str]]:
    return shlex.split(os.environ.get("CC") or "gcc"), shlex.split(os.environ.get("CXX") or "g++")


def _pkg_config(*arguments: str) -> list[str] | None:
    done = subprocess.run(["pkg-config", *arguments], capture_output=True, text=True)
    return None if done.returncode else shlex.split(done.stdout)


def missing() -> list[str]:
    c, cxx = _compilers()
    absent = {
        name: package for name, package in {c[0]: "gcc", cxx[0]: "g++", **_PROGRAMS}.items() if not shutil.which(name)
    }
    for name, package in _LIBRARIES.items():
        if "pkg-config" in absent or _pkg_config("--exists", name) is None:
            absent[name] = package
    if not absent:
        return []
    return [f"cannot find {', '.join(absent)}; install with `sudo apt install {' '.join(absent.values())}`"]


def _cpu_features() -> str:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    return platform.machine() + "".join(line for line in lines if line.startswith(("model name", "flags", "Features")))


@dataclass(frozen=True)
class Toolchain:
    c: list[str]
    cxx: list[str]
    dpdk_flags: list[str]
    grpc_flags: list[str]
    libraries: list[str]
    extra_flags: list[str]  # for our own sources and the link, from P4VS_CFLAGS
    identity: str  # differs whenever the same command could build something else


def find_toolchain() -> Toolchain:
    for problem in missing():
        raise P4vsError(f"the dpdk target must be built, but p4vs {problem}")
    c, cxx = _compilers()
    files = [Path(shutil.which(name) or name).resolve() for name in (c[0], cxx[0], "protoc")]
    identity = [_cpu_features(), *(f"{path}@{path.stat().st_mtime}" for path in files)]
    identity += _pkg_config("--modversion", *_LIBRARIES) or []
    # As system headers, DPDK's own raise no warnings.
    dpdk_flags = [
        flag.replace("-I", "-isystem", 1) if flag.startswith("-I") else flag
        for flag in _pkg_config("--cflags", "libdpdk") or []
    ]
    return Toolchain(
        c,
        cxx,
        dpdk_flags,
        _pkg_config("--cflags", "grpc++", "protobuf") or [],
        _pkg_config("--libs", *_LIBRARIES) or [],
        shlex.split(os.environ.get("P4VS_CFLAGS", "")),
        "\n".join(identity),
    )

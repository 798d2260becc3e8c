"""The compilers and libraries that the datapath is built with."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from p4vs._building import c_compiler
from p4vs._errors import P4vsError

# What is needed, and the Debian package that has it.
_PROGRAMS = {"pkg-config": "pkg-config", "protoc": "protobuf-compiler", "grpc_cpp_plugin": "protobuf-compiler-grpc"}
_LIBRARIES = {"libdpdk": "libdpdk-dev", "grpc++": "libgrpc++-dev", "protobuf": "libprotobuf-dev"}


def _compilers() -> tuple[list[str], list[str]]:
    return c_compiler(), shlex.split(os.environ.get("CXX") or "g++")


def _pkg_config(*arguments: str) -> list[str]:
    done = subprocess.run(["pkg-config", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise P4vsError(f"pkg-config fails; install what it names: {' '.join(done.stderr.split())}")
    return shlex.split(done.stdout)


def _library_files() -> dict[str, Path]:
    """The .pc file of each library that is installed. Asking pkg-config itself about gRPC takes half a second."""
    if not shutil.which("pkg-config"):
        return {}
    usual = os.environ.get("PKG_CONFIG_LIBDIR") or "".join(_pkg_config("--variable=pc_path", "pkg-config"))
    folders = [Path(folder) for folder in f"{os.environ.get('PKG_CONFIG_PATH', '')}:{usual}".split(":") if folder]
    files = ((name, folder / f"{name}.pc") for name in _LIBRARIES for folder in reversed(folders))
    return {name: file for name, file in files if file.is_file()}


def missing() -> list[str]:
    c, cxx = _compilers()
    absent = {
        name: package for name, package in {c[0]: "gcc", cxx[0]: "g++", **_PROGRAMS}.items() if not shutil.which(name)
    }
    installed = _library_files()
    absent |= {name: package for name, package in _LIBRARIES.items() if name not in installed}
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
    extra_flags: list[str]  # for our own sources and the link, from P4VS_CFLAGS
    identity: str  # differs whenever the same command could build something else

    @cached_property
    def dpdk_flags(self) -> list[str]:
        """As system headers, DPDK's own raise no warnings."""
        return [re.sub("^-I", "-isystem", flag) for flag in _pkg_config("--cflags", "libdpdk")]

    @cached_property
    def grpc_flags(self) -> list[str]:
        return _pkg_config("--cflags", "grpc++", "protobuf")

    @cached_property
    def libraries(self) -> list[str]:
        return _pkg_config("--libs", *_LIBRARIES)


def find_toolchain() -> Toolchain:
    for problem in missing():
        raise P4vsError(f"the dpdk target must be built, but p4vs {problem}")
    c, cxx = _compilers()
    files = [Path(shutil.which(name) or name).resolve() for name in (c[0], cxx[0], "protoc")]
    stamps = (f"{path}@{path.stat().st_mtime}" for path in (*files, *_library_files().values()))
    return Toolchain(c, cxx, shlex.split(os.environ.get("P4VS_CFLAGS", "")), "\n".join([_cpu_features(), *stamps]))

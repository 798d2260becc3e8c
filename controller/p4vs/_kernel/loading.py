"""Builds the kernel for this Python on first use, and keeps it in the cache folder."""

import os
import shlex
import shutil
import sys
import sysconfig
from functools import cache
from importlib.machinery import ExtensionFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import cast

from p4vs import _kernel
from p4vs._building import Step, c_compiler, digest, prune, reuse
from p4vs._errors import P4vsError
from p4vs._folders import cache_folder
from p4vs._kernel.interface import Kernel
from p4vs._recent import forget_by

_FOLDER, _MODULE = Path(__file__).parent, "p4vs_kernel"
_FLAGS = ("-std=gnu17", "-O3", "-g1", "-Wall", "-Wextra", "-shared", "-fPIC", "-fvisibility=hidden", "-flto")


def _built() -> Path:
    compiler, headers = c_compiler(), Path(sysconfig.get_path("include"))
    flags = [*_FLAGS, *shlex.split(os.environ.get("P4VS_KERNEL_CFLAGS", ""))]
    sources = sorted(_FOLDER.glob("*.c"))
    key = digest(sys.version, sysconfig.get_config_var("SOABI"), " ".join(flags), sources, _FOLDER.glob("*.h"))
    library = cache_folder() / "kernels" / f"{key}.so"
    if reuse(library):
        return library
    found = {"gcc": shutil.which(compiler[0]), "python3-dev": (headers / "Python.h").exists()}
    if absent := [package for package, is_there in found.items() if not is_there]:
        raise P4vsError(f"install what builds it, with `sudo apt install {' '.join(absent)}`")
    Step("the kernel", library, [*compiler, *flags, "-isystem", str(headers), *map(str, sources)]).make()
    prune(library.parent)
    return library


@cache
def load_kernel() -> str | None:
    """Returns why it cannot be had. Translation is then slower, and otherwise the same."""
    try:
        loader = ExtensionFileLoader(_MODULE, str(_built()))
        spec = spec_from_loader(_MODULE, loader)
        assert spec
        _kernel.loaded = cast(Kernel, module_from_spec(spec))
    except (P4vsError, OSError, ImportError) as error:
        return str(error)
    forget_by(_kernel.loaded.forget_steps)
    return None

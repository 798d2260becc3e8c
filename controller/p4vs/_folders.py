"""Where p4vs finds its own files, and where it keeps what it builds."""

import os
from pathlib import Path

from p4vs._errors import P4vsError

_PACKAGE = Path(__file__).resolve().parent


def source_folder(name: str) -> Path:
    """A top-level folder of the project, such as p4src, from the wheel or from the checkout."""
    packaged = _PACKAGE / "_sources" / name
    return packaged if packaged.is_dir() else _PACKAGE.parents[1] / name


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("P4VS_CACHE") or base / "p4vs").absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise P4vsError(f"cannot make {folder} ({error.strerror}); set P4VS_CACHE to a folder you can write") from None
    return folder

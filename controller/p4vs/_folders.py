"""Where p4vs finds its own files, and where it keeps what it makes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def all_or_nothing(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` only if all goes well."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".p4vs-", dir=folder) as scratch:
            yield Path(scratch)
            for path in sorted(Path(scratch).rglob("*")):
                place = folder / path.relative_to(scratch)
                place.mkdir(exist_ok=True) if path.is_dir() else path.replace(place)
    except OSError as error:
        raise P4vsError(f"{folder}: cannot write there ({error.strerror}); give --out a folder you can write") from None

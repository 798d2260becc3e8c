"""A file that a command writes whole or not at all."""

import os
from pathlib import Path

from p4vs._errors import P4vsError


class OutputFile:
    def __init__(self, path: Path, *inputs: str | Path | None) -> None:
        """Refuses at once what would fail after the work, or would replace an input."""
        self._path = path
        sources = [Path(each) for each in inputs if each]
        sources += [file for folder in sources if os.path.isdir(folder) for file in folder.glob("*.txt")]  # noqa: PTH112
        if any(os.path.realpath(source) == os.path.realpath(path) for source in sources):
            raise P4vsError(f"{path} is an input, and would be lost; name another file")
        if path.is_dir() or not path.parent.is_dir():
            raise self._refusal("it is a folder" if path.is_dir() else "its folder does not exist")

    def write(self, text: str) -> None:
        place = self._path.resolve()
        scratch = place.with_name(f".p4vs-{os.getpid()}")
        try:
            if self._path.exists() and not self._path.is_file():  # such as /dev/stdout
                self._path.write_text(text, encoding="utf-8")
                return
            try:
                scratch.write_text(text, encoding="utf-8")
                scratch.replace(place)
            finally:
                scratch.unlink(missing_ok=True)
        except OSError as error:
            raise self._refusal(error.strerror) from None

    def _refusal(self, reason: str | None) -> P4vsError:
        return P4vsError(f"{self._path}: cannot write it ({reason}); name a file that you can write")

"""The state's one file: records that are appended, and now and then replaced by a single one that says the same.

The header says how much of the file has been on disk. Up to there every record must be whole, or the file is damaged.
Past it, one that is not whole was cut short by a kill, and nobody was told that it was saved.
"""

import fcntl
import os
import re
import stat
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from p4vs._errors import InUseError, P4vsError

FORMAT = 1
FILE, _NEXT_FILE = "state", "state.new"
MOST_BYTES = 1 << 31
_TITLE = re.compile(rb"p4vs state, format ([0-9]{1,9})\n")
_MARK = re.compile(rb"([0-9a-f]{16}) ([0-9a-f]{8})\n")  # a length, and a CRC-32
_OUR_TITLE = b"p4vs state, format %d\n" % FORMAT


class DamagedError(Exception):
    pass


class Contents(NamedTuple):
    records: list[bytes]
    end: int  # of the last whole record


def _mark(length: int, checked: bytes) -> bytes:
    return b"%016x %08x\n" % (length, zlib.crc32(checked))


def _durable_mark(length: int) -> bytes:
    return _mark(length, b"%016x" % length)


def _framed(record: bytes) -> bytes:
    return _mark(len(record), record) + record


def file_of(record: bytes) -> bytes:
    framed = _framed(record)
    return _OUR_TITLE + _durable_mark(len(_OUR_TITLE) + len(_durable_mark(0)) + len(framed)) + framed


def parse(data: bytes, name: str) -> Contents:
    if not (title := _TITLE.match(data)):
        if b"p4vs state, format " in data[: len(_OUR_TITLE)]:
            raise DamagedError("its first line was changed, as by an editor or a copy that converts line ends")
        raise DamagedError("it does not start as p4vs's state does")
    if int(title[1]) > FORMAT:
        raise P4vsError(f"{name} has format {int(title[1])}, from a newer p4vs; this one reads format {FORMAT}")
    header = _MARK.match(data, title.end())
    if title[0] != _OUR_TITLE or not header or header[0] != _durable_mark(durable := int(header[1], 16)):
        raise DamagedError("its header fails its checksum")
    if len(data) < durable:
        raise DamagedError(f"it is cut short, at {len(data)} of {durable} bytes")
    records, at = [], header.end()
    while mark := _MARK.match(data, at):
        record = data[mark.end() : mark.end() + int(mark[1], 16)]
        if mark[0] != _mark(len(record), record):
            break
        records.append(record)
        at = mark.end() + len(record)
    if at < durable:
        raise DamagedError(f"the record at byte {at} fails its checksum")
    return Contents(records, at)


def _write_at(file: int, data: bytes, at: int) -> None:
    rest = memoryview(data)
    while rest:
        count = os.pwrite(file, rest, at)
        rest, at = rest[count:], at + count


class Journal:
    """Opening it raises P4vsError. Writing raises OSError, and then the file says what it said before."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / FILE
        self.size = self.first_size = 0  # of all records, and of the first
        self._file: int | None = None
        self._durable = 0
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            status, names = os.fstat(self._folder), {each.name for each in folder.iterdir()}
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise P4vsError(f"cannot keep state in {folder} ({cause}); give --state another folder") from None
        if status.st_uid != os.geteuid():
            raise P4vsError(f"{folder} belongs to another user; give --state a folder of your own")
        if status.st_mode & 0o077 and names - {FILE, _NEXT_FILE}:
            raise P4vsError(f"{folder} holds other files and is open to other users; give --state a folder of its own")

    def lock(self) -> None:
        """Until this process ends, however it ends."""
        try:
            fcntl.flock(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            advice = "stop it, or give --standby or another folder"
            raise InUseError(f"another controller keeps its state in {self.folder}; {advice}") from None

    def _open(self, name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self._folder)

    def read(self) -> list[bytes] | None:
        """None if nothing was ever saved. It changes nothing, and is safe beside a writer."""
        try:
            with open(FILE, "rb", opener=self._open) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode) or status.st_size > MOST_BYTES:
                    raise DamagedError("it is not a plain file of at most 2 GiB")
                records, self.size = parse(file.read(), str(self.path))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise P4vsError(f"cannot read {self.path} ({error.strerror})") from None
        self.first_size = len(records[0]) if records else 0
        return records

    def _make_private(self) -> None:
        if os.fstat(self._folder).st_mode & 0o077:
            os.fchmod(self._folder, 0o700)

    def resume(self) -> None:
        """Goes on after the last whole record."""
        self._make_private()
        self._file = self._open(FILE, os.O_WRONLY)
        os.fchmod(self._file, 0o600)
        os.ftruncate(self._file, self.size)

    def append(self, record: bytes) -> None:
        """It then survives a kill. After `sync` it survives a loss of power too."""
        assert self._file is not None
        framed = _framed(record)
        try:
            _write_at(self._file, framed, self.size)
        except OSError:
            with suppress(OSError):  # what is left is only a record that is not whole
                os.ftruncate(self._file, self.size)
            raise
        self.size += len(framed)

    def sync(self) -> None:
        if self._file is not None and self._durable != self.size:
            os.fdatasync(self._file)
            self._durable = self.size
            with suppress(OSError):  # a mark that lags behind loses nothing
                os.pwrite(self._file, _durable_mark(self.size), len(_OUR_TITLE))

    def replace(self, record: bytes) -> None:
        """All records, by this one."""
        self._make_private()
        self._remove_next_file()
        data, file = file_of(record), self._open(_NEXT_FILE, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            _write_at(file, data, 0)
            os.fsync(file)
            os.rename(_NEXT_FILE, FILE, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        except OSError:
            os.close(file)
            self._remove_next_file()
            raise
        if self._file is not None:
            os.close(self._file)
        self._file, self.first_size = file, len(record)
        self.size = self._durable = len(data)
        try:
            os.fsync(self._folder)
        except OSError as error:  # too late to refuse the change, and too unsure to acknowledge it
            raise P4vsError(f"cannot save {self.path} ({error.strerror}); check the disk") from None

    def _remove_next_file(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(_NEXT_FILE, dir_fd=self._folder)

    def close(self) -> None:
        for descriptor in (self._file, self._folder):
            if descriptor is not None:
                os.close(descriptor)

"""Open vSwitch's run folder, where its tools look for a switch's sockets."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from p4vs._errors import P4vsError

_DAEMON = "ovs-vswitchd"


def run_folder(database_address: str) -> Path:
    return Path(os.environ.get("OVS_RUNDIR") or Path(database_address.removeprefix("unix:")).parent).absolute()


@contextmanager
def standing_in_for_the_daemon(folder: Path) -> Iterator[Path]:
    """Gives the path at which `ovs-appctl` expects the control socket. It trusts only a pid file that is locked."""
    path = folder / f"{_DAEMON}.pid"
    try:
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644), "r+")
    except OSError as error:
        raise P4vsError(f"cannot write {path} ({error.strerror}); set OVS_RUNDIR to another folder") from None
    with file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise P4vsError(f"another switch holds {path}; stop it, or set OVS_RUNDIR to another folder") from None
        if (earlier := file.read(20).strip()).isdecimal():  # it was killed
            (folder / f"{_DAEMON}.{earlier}.ctl").unlink(missing_ok=True)
        file.seek(0)
        file.truncate()
        print(os.getpid(), file=file, flush=True)
        try:
            yield folder / f"{_DAEMON}.{os.getpid()}.ctl"
        finally:
            path.unlink(missing_ok=True)

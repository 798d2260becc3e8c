"""Tells systemd that a unit of Type=notify is ready, as sd_notify(3) describes."""

import logging
import os
import socket

log = logging.getLogger(__name__)


def say_ready() -> None:
    if not (path := os.environ.get("NOTIFY_SOCKET")):
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", "\0" + path[1:] if path.startswith("@") else path)
    except OSError as error:
        log.warning("cannot tell the service manager at %s that p4vs is ready: %s", path, error.strerror)

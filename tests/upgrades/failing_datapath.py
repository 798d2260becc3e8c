"""Runs as a datapath that meets a signal at a given message of the handover: STEP SIGNAL BINARY ARGUMENT..."""

import os
import signal
import socket
import struct
import sys
import threading
from contextlib import suppress

STEPS = ("hello", "socket", "page", "devices", "hold", "register", "go", "counter", "done")
_HEAD = struct.Struct("<II248x")


def _exactly(peer, length):
    return peer.recv(length, socket.MSG_WAITALL) if length else b""


def _relay(old, new, step, fail):
    def answers():
        with suppress(OSError):
            while answer := new.recv(8):
                old.sendall(answer)

    threading.Thread(target=answers, daemon=True).start()
    while (message := socket.recv_fds(old, _HEAD.size, 1))[0]:
        head, fds = message[0] + _exactly(old, _HEAD.size - len(message[0])), message[1]
        kind, length = _HEAD.unpack(head)
        if STEPS[kind] == step and fail():
            return
        socket.send_fds(new, [head], fds)
        new.sendall(_exactly(old, length))


def main(step, name, *command):
    (number,) = (int(word.partition("=")[2]) for word in command if word.startswith("--predecessor-fd="))
    ours, theirs = socket.socketpair()
    datapath, sent = os.getpid(), signal.Signals[name]
    if os.fork():
        os.dup2(theirs.fileno(), number)
        os.execv(command[0], command)
    theirs.close()
    with suppress(OSError):
        _relay(socket.socket(fileno=number), ours, step, lambda: os.kill(datapath, sent) or sent != signal.SIGSTOP)


if __name__ == "__main__":
    main(*sys.argv[1:])

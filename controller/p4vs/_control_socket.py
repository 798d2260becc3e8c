"""The control socket that `ovs-appctl -t PATH` talks to: JSON-RPC 1.0, with words for arguments and text back."""

import json
import os
import socket
import socketserver
import struct
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from p4vs._addresses import check_socket_path
from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

Commands = Mapping[str, Callable[[Sequence[str]], str]]

MAX_REQUEST_BYTES = 1 << 16
MAX_CLIENTS = 16
_IDLE_SECONDS, _POLL_SECONDS = 60, 0.1
_CREDENTIALS = struct.Struct("iII")  # a process, its user and its group


def _requests(client: socket.socket) -> Iterator[object]:
    """Nothing frames them, so one is whole when it parses."""
    text = b""
    while len(text) < MAX_REQUEST_BYTES and (more := client.recv(MAX_REQUEST_BYTES)):
        text += more
        with suppress(ValueError, RecursionError):
            while text:
                waiting = text.decode().lstrip()
                request, end = json.JSONDecoder().raw_decode(waiting)
                text = waiting[end:].encode()
                yield request


def _run(commands: Commands, request: object) -> str:
    match request:
        case {"method": "list-commands"}:
            return "The available commands are:\n" + "".join(f"  {name}\n" for name in sorted(commands))
        case {"method": str(name), "params": list(words)} if all(isinstance(word, str) for word in words):
            if name not in commands:
                raise P4vsError(f"{quoted(name)} is not a command; `list-commands` names them")
            return commands[name](words)
    raise P4vsError("a request must have a method, and params that are strings")


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path: Path, commands: Commands) -> None:
        self._commands, self._room = commands, threading.BoundedSemaphore(MAX_CLIENTS)
        super().__init__(str(path), socketserver.BaseRequestHandler)

    def server_bind(self) -> None:
        os.fchmod(self.fileno(), 0o600)  # which the file takes on when it is made
        super().server_bind()

    def verify_request(self, *_: object) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, client: socket.socket, _: object) -> None:  # type: ignore[override]
        try:
            with suppress(OSError):
                client.settimeout(_IDLE_SECONDS)
                for request in _requests(client):
                    reply = {"id": request.get("id") if isinstance(request, dict) else None}
                    try:
                        reply |= {"result": _run(self._commands, request), "error": None}
                    except P4vsError as error:
                        reply |= {"result": None, "error": f"{error}\n"}
                    client.sendall(json.dumps(reply).encode())
        finally:
            self._room.release()


@contextmanager
def serving_commands(path: Path, commands: Commands) -> Iterator[None]:
    """Each client has a thread, on which its commands run."""
    check_socket_path(path)
    path.unlink(missing_ok=True)
    try:
        server = _Server(path, commands)
    except OSError as error:
        raise P4vsError(f"cannot listen on {path} ({error.strerror}); give --unixctl another path") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            server.shutdown()


@contextmanager
def shown_to_switch(path: Path, content: bytes) -> Iterator[Path]:
    """In a file beside the socket, since the switch may be another user's, or see other folders."""
    folder = path.absolute().parent if os.access(path.parent, os.W_OK) else None
    with ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix=".p4vs-", dir=folder))
            file.write(content)
            file.flush()
        except OSError as error:
            raise P4vsError(f"cannot write a file for the switch ({error.strerror}); make room beside {path}") from None
        with suppress(OSError):
            os.fchown(file.fileno(), path.stat().st_uid, -1)
        yield Path(file.name)


def _check_peer(server: socket.socket, path: Path) -> None:
    _, user, _ = _CREDENTIALS.unpack(server.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
    if user not in (0, os.geteuid()):
        raise P4vsError(f"it is user {user} who answers at {path}; check the path, or run this as that user")


def run_command(
    path: Path, name: str, arguments: Sequence[str], patience: float | None = None, *, trusts_others: bool = True
) -> str:
    """Unless it `trusts_others`, only root or our own user may answer."""
    fault = f"no switch answers at {path}; give the path that its --unixctl was given"
    try:
        with socket.socket(socket.AF_UNIX) as server:
            server.settimeout(patience)
            server.connect(str(path))
            fault = f"no switch answers at {path} any more; it has ended, or has {MAX_CLIENTS} clients already"
            if not trusts_others:
                _check_peer(server, path)
            server.sendall(json.dumps({"id": 0, "method": name, "params": arguments}).encode())
            server.shutdown(socket.SHUT_WR)
            with server.makefile("rb") as answer:
                reply = json.load(answer)
    except TimeoutError:
        raise P4vsError(f"the switch at {path} has not answered in {patience} s; see that it is not stopped") from None
    except (OSError, ValueError):
        raise P4vsError(fault) from None
    if reply["error"]:
        raise P4vsError(reply["error"].strip())
    return str(reply["result"])

"""Joins the database's thread to the live switch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from p4vs._bridges.commands import BOARD_COMMANDS
from p4vs._bridges.switchboard import Switchboard
from p4vs._control.commands import run_command, run_work
from p4vs._control_socket import Commands
from p4vs._ovsdb.database import Database
from p4vs._ovsdb.follower import Follower, Wish
from p4vs._ovsdb.host_network import read_host_network
from p4vs._ovsdb.rows import Configuration, Status
from p4vs._switch.controller import Controller
from p4vs._switch.serving import Serving
from p4vs._tls import Credentials


class OvsdbConfigurer:
    def __init__(
        self, database: Database, first: Configuration, control_socket: Path, credentials: Credentials
    ) -> None:
        self.control_socket, self._credentials = control_socket, credentials
        self._first = Wish(first, read_host_network())
        self._follower = Follower(database, self._first.network)

    @contextmanager
    def configuring(self, controller: Controller, serving: Serving) -> Iterator[Commands]:
        self._submit = controller.inbox.put
        self._board = board = Switchboard(controller, serving, self.control_socket.parent, self._credentials)
        board.on_news = serving.agent.on_sessions = self._follower.note_status
        serving.on_links = board.follow_links
        board.start_applying(self._first)  # at once, so that an earlier controller's megaflows are judged by it
        with self._follower.following(self, controller.inbox.put):
            yield {name: partial(run_command, each, board, self._submit) for name, each in BOARD_COMMANDS.items()}

    def apply(self, wish: Wish) -> bool:
        return run_work(self._board.apply(wish), self._submit)

    def status(self, with_statistics: bool) -> Status:
        return run_work(self._board.status(with_statistics), self._submit)

"""The options of `run` that are about OpenFlow."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

if TYPE_CHECKING:
    from p4vs._openflow.service import OpenFlowOptions


class Mode(StrEnum):
    SECURE = "secure"
    STANDALONE = "standalone"


def _option(metavar: str, text: str, *names: str) -> object:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="OpenFlow")


Listen = Annotated[
    list[str] | None, _option("ADDRESS", "Accept OpenFlow on punix:PATH, ptcp:PORT[:IP] or pssl:PORT[:IP].")
]
Controllers = Annotated[list[str] | None, _option("ADDRESS", "Connect to tcp:IP[:PORT], ssl:IP[:PORT] or unix:PATH.")]
FailMode = Annotated[
    Mode, _option("secure|standalone", "While no controller answers: keep the rules, or learn addresses.")
]
DatapathId = Annotated[str, _option("HEX", "By which controllers know this switch.")]
PacketInLimit = Annotated[
    int, typer.Option(min=1, max=10**6, metavar="N", help="Packet-ins a second.", rich_help_panel="OpenFlow")
]


@dataclass(frozen=True)
class OpenFlowArguments:
    listen: list[str] | None
    controllers: list[str] | None
    fail_mode: Mode
    datapath_id: str
    packet_in_limit: int
    credentials: tuple[Path | None, Path | None, Path | None]

    @property
    def has_tls(self) -> bool:
        return any(each.startswith(("ssl:", "pssl:")) for each in (*(self.listen or ()), *(self.controllers or ())))

    def _datapath_id(self) -> int:
        digits = self.datapath_id.lower().removeprefix("0x").replace(":", "")
        if not 0 < len(digits) <= 16 or digits.strip("0123456789abcdef") or not int(digits, 16):
            raise P4vsError(
                f"--datapath-id: {quoted(self.datapath_id)} is not an id; write 1 to 16 hex digits, not all 0"
            )
        return int(digits, 16)

    def options(self, may_be_in_use: bool = False) -> "OpenFlowOptions":
        from p4vs._openflow.endpoints import Dialer, Listener
        from p4vs._openflow.service import OpenFlowOptions
        from p4vs._tls import Credentials

        credentials = Credentials(*self.credentials)
        return OpenFlowOptions(
            [Listener(address, credentials, may_be_in_use) for address in dict.fromkeys(self.listen or ())],
            [Dialer(address, credentials) for address in dict.fromkeys(self.controllers or ())],
            self.fail_mode is Mode.STANDALONE,
            self._datapath_id(),
            self.packet_in_limit,
        )

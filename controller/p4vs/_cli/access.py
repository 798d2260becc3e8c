"""The options that say who may reach a target's P4Runtime server."""

import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from p4vs._addresses import grpc_address, warn_if_exposed
from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

if TYPE_CHECKING:
    from p4vs._p4runtime.channels import Address
    from p4vs._tls import Credentials


def _option(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Access")


PrivateKey = Annotated[Path | None, _option("FILE", "For TLS: our key.")]
Certificate = Annotated[Path | None, _option("FILE", "For TLS: our certificate.")]
CaCert = Annotated[Path | None, _option("FILE", "For TLS: the CA that signs our peers' certificates.")]
ServerName = Annotated[str | None, _option("NAME", "For TLS: the name in the target's certificate, if not its HOST.")]
SocketOwner = Annotated[
    str | None, _option("USER", "Give the unix socket to this user, for a controller without root.")
]


@dataclass(frozen=True)
class P4RuntimeAddress:
    """As the user wrote it, perhaps after `ssl:`."""

    text: str
    files: tuple[Path | None, Path | None, Path | None]

    @property
    def plain(self) -> str:
        return grpc_address(self.text.removeprefix("ssl:"))

    def _credentials(self, is_server: bool, are_for_another: bool = False) -> "Credentials | None":
        from p4vs._tls import Credentials

        credentials, is_local = Credentials(*self.files), self.plain.startswith("unix:")
        if not self.text.startswith("ssl:") and (are_for_another or not credentials or (is_local and not is_server)):
            return None
        if is_local:
            raise P4vsError(f"{self.text}: a unix socket takes no TLS, as only its owner can open it; write HOST:PORT")
        credentials.context(self.text, is_server)
        return credentials

    def to_serve(self) -> "Credentials | None":
        return self._credentials(is_server=True)

    def warn_if_exposed(self) -> None:
        if not any(self.files) and not self.plain.startswith("unix:"):
            host = self.plain.rpartition(":")[0]
            warn_if_exposed("P4Runtime", host, "give --private-key, --certificate and --ca-cert")

    def to_reach(self, server_name: str | None, openflow_has_tls: bool) -> "Address":
        """Files that OpenFlow has no use for must be meant for this address."""
        from p4vs._p4runtime.channels import TlsAddress

        credentials = self._credentials(is_server=False, are_for_another=openflow_has_tls)
        if server_name and not credentials:
            raise P4vsError("--server-name is for a target under TLS; write --p4runtime ssl:HOST:PORT")
        return TlsAddress(self.plain, credentials, server_name) if credentials else self.plain

    def owner(self, user: str | None) -> int | None:
        if user is None:
            return None
        if not self.plain.startswith("unix:"):
            raise P4vsError("--socket-owner is for a unix socket; write --p4runtime unix:PATH")
        try:
            owner = int(user) if user.isascii() and user.isdigit() and len(user) < 10 else pwd.getpwnam(user).pw_uid
        except KeyError:
            raise P4vsError(f"--socket-owner: there is no user {quoted(user)}; write a name or a number") from None
        if os.geteuid() not in (0, owner):
            raise P4vsError("only root can give a socket away; leave out --socket-owner")
        return owner

    def give_to(self, owner: int) -> None:
        path = self.plain.removeprefix("unix:")
        try:
            os.chown(path, owner, -1, follow_symlinks=False)
        except OSError as error:
            raise P4vsError(
                f"cannot give {path} to user {owner} ({error.strerror}); leave out --socket-owner"
            ) from None

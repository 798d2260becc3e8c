"""The gRPC channel to a target, in the clear or under mutual TLS."""

import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import grpc

from p4vs._errors import P4vsError
from p4vs._tls import Credentials

_HANDSHAKE_SECONDS = 5


@dataclass(frozen=True)
class TlsAddress:
    address: str  # HOST:PORT
    credentials: Credentials
    server_name: str | None = None  # that the target's certificate must have; by default HOST

    def __str__(self) -> str:
        return f"ssl:{self.address}"

    def check(self) -> None:
        """gRPC would only try again until its deadline, and not say why. A target that is not there passes."""
        context = self.credentials.context(str(self), is_server=False)
        context.check_hostname = context.hostname_checks_common_name = True
        context.set_alpn_protocols(["h2"])
        host, _, port = self.address.rpartition(":")
        host = host.strip("[]")
        with suppress(OSError), socket.create_connection((host, int(port)), _HANDSHAKE_SECONDS) as stream:
            try:
                with context.wrap_socket(stream, server_hostname=self.server_name or host) as secured:
                    is_accepted = bool(secured.recv(1))  # the target judges our certificate after the handshake
            except ssl.SSLCertVerificationError as error:
                problem = error.verify_message.rstrip(".")
                raise P4vsError(
                    f"the certificate of the target at {self} is refused ({problem}); check --ca-cert and --server-name"
                ) from None
            except (ssl.SSLError, ConnectionError):
                is_accepted = False
            except ValueError:
                raise P4vsError(f"{self.server_name or host!r} is not a host's name; check --server-name") from None
            if not is_accepted:
                raise P4vsError(
                    f"the target at {self} refused our certificate, or does not serve TLS; "
                    "give `p4vs datapath` the --ca-cert that signed it"
                )


Address = str | TlsAddress


def open_channel(address: Address, options: Sequence[tuple[str, object]]) -> grpc.Channel:
    if isinstance(address, str):
        return grpc.insecure_channel(address, options)
    address.check()
    private_key, certificate, ca_cert = (file.read_bytes() for file in address.credentials.files(str(address)))
    named = [("grpc.ssl_target_name_override", address.server_name)] if address.server_name else []
    credentials = grpc.ssl_channel_credentials(ca_cert, private_key, certificate)
    return grpc.secure_channel(address.address, credentials, [*options, *named])

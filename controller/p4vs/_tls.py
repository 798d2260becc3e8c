"""The files for mutual TLS, which OpenFlow and P4Runtime share."""

import logging
import ssl
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from p4vs._errors import P4vsError

log = logging.getLogger(__name__)


@cache  # so that it is said once
def _warn_if_shared(key: Path) -> None:
    if key.stat().st_mode & stat.S_IROTH:
        log.warning("every user can read the private key %s; `chmod o-r` it", key)


@dataclass(frozen=True)
class Credentials:
    private_key: Path | None = None
    certificate: Path | None = None
    ca_cert: Path | None = None

    def __bool__(self) -> bool:
        return bool(self.private_key or self.certificate or self.ca_cert)

    def files(self, address: str) -> tuple[Path, Path, Path]:
        """The key, the certificate and the CA's."""
        if not (self.private_key and self.certificate and self.ca_cert):
            raise P4vsError(f"{address} needs TLS; give --private-key, --certificate and --ca-cert")
        return self.private_key, self.certificate, self.ca_cert

    def versions(self) -> list[int]:
        """They differ once a file has been renewed."""
        with suppress(OSError):
            return [each.stat().st_ctime_ns for each in (self.private_key, self.certificate, self.ca_cert) if each]
        return []

    def context(self, address: str, is_server: bool) -> ssl.SSLContext:
        """Each side must show a certificate that the CA signed. As in Open vSwitch, its name is not checked."""
        private_key, certificate, ca_cert = self.files(address)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
        files = f"{ca_cert}"
        try:
            context.load_verify_locations(ca_cert)
            files = f"{certificate} and {private_key}"
            context.load_cert_chain(certificate, private_key, password=b"")
        except OSError as error:
            raise P4vsError(
                f"cannot use {files} ({error.strerror}); give PEM files, and a key with no password"
            ) from None
        _warn_if_shared(private_key)
        return context

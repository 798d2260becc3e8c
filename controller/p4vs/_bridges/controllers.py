"""A Bridge row's controllers and protocols as OpenFlow's endpoints, and how those stand."""

from collections.abc import Hashable
from os.path import realpath
from pathlib import Path

from p4vs._bridges.words import Complaints, named
from p4vs._errors import P4vsError
from p4vs._openflow.doors import Doors, OpenFlowOptions
from p4vs._openflow.endpoints import LONGEST_RETRY_SECONDS, Dialer, Listener
from p4vs._ovsdb.rows import BridgeRow, ControllerRow, Status
from p4vs._tls import Credentials
from p4vs._wire.versions import V10, V13, V14, V15, VERSIONS

_VERSIONS = {"OpenFlow10": V10, "OpenFlow13": V13, "OpenFlow14": V14, "OpenFlow15": V15}
_ROLES = {"equal": "other", "primary": "master", "secondary": "slave"}  # as the schema has them


def _has_tls(target: str) -> bool:
    return target.startswith(("ssl:", "pssl:"))


class Controllers:
    def __init__(self, doors: Doors, folder: Path) -> None:
        self._doors, self._folder = doors, folder
        self._endpoints: dict[Hashable, Listener | Dialer] = {}
        self._of_rows: list[tuple[ControllerRow, Listener | Dialer | P4vsError]] = []

    @property
    def has_any(self) -> bool:
        """That it connects to, or will once their certificates are there."""
        return bool(self._doors.options.controllers) or any(row.target.startswith("ssl:") for row, _ in self._of_rows)

    def _confined(self, target: str, bridge: str) -> str:
        """Whoever can write the database must not reach other sockets of the host by it."""
        kind, _, rest = target.partition(":")
        if kind not in ("unix", "punix"):
            return target
        path = self._folder / rest
        is_inside = realpath(path.parent) == realpath(self._folder)  # /var/run is a link to /run
        if not is_inside or (kind == "punix" and not path.name.startswith(f"{bridge}.")):
            raise P4vsError(f"write a socket in {self._folder}" + f" that starts with {bridge}." * (kind == "punix"))
        return f"{kind}:{self._folder / path.name}"

    def configure(self, row: BridgeRow, datapath_id: int, credentials: Credentials, complaints: Complaints) -> bool:
        """False if trying again may achieve more."""
        earlier, self._endpoints, self._of_rows, subject = self._endpoints, {}, [], named("bridge", row.name)

        def endpoint(target: str) -> Listener | Dialer | P4vsError:
            listens = target.startswith("p")
            key = target, _has_tls(target) and credentials, listens or datapath_id  # for which it connects anew
            try:
                text = self._confined(target, row.name)
                found = earlier.get(key) or (
                    Listener(text, credentials, True) if listens else Dialer(text, credentials)
                )
            except P4vsError as error:
                complaints.add(subject, f"{named('controller', target)}: {error}")
                return error
            return self._endpoints.setdefault(key, found)

        endpoint(f"punix:{row.name}.mgmt")
        for controller in row.controller:
            self._of_rows.append((controller, found := endpoint(controller.target)))
            if not isinstance(found, P4vsError):
                probe = controller.inactivity_probe
                found.probe_seconds = found.usual_probe_seconds if probe is None else max(probe, 0) / 1000
            if isinstance(found, Dialer):
                found.longest_wait = (controller.max_backoff or 0) / 1000 or LONGEST_RETRY_SECONDS
            if controller.controller_rate_limit:
                complaints.lack(subject, "limit for one controller (--packet-in-limit is for all)")
        for protocol in sorted(set(row.protocols) - _VERSIONS.keys()):
            complaints.lack(subject, protocol)
        options = OpenFlowOptions(
            [each for each in self._endpoints.values() if isinstance(each, Listener)],
            [each for each in self._endpoints.values() if isinstance(each, Dialer)],
            standalone=row.fail_mode != "secure",
            versions=[_VERSIONS[each] for each in row.protocols if each in _VERSIONS] if row.protocols else VERSIONS,
        )
        failures = self._doors.configure(options)
        for error in failures.values():
            complaints.add(subject, error)
        lacks_files = any(_has_tls(each.target) and isinstance(found, P4vsError) for each, found in self._of_rows)
        return not (failures or lacks_files)

    def status(self, now: float) -> Status:
        status: Status = {}
        live = {origin.endpoint: (each.session, origin.since) for each, origin in self._doors.connections.items()}
        for row, endpoint in self._of_rows:
            session, since = (None, now) if isinstance(endpoint, P4vsError) else live.get(endpoint, (None, now))
            if session:
                words = {"state": "ACTIVE", "sec_since_connect": str(int(now - since))}
            elif isinstance(endpoint, Dialer):
                words = {"state": "CONNECTING" if endpoint.attempt else "BACKOFF", "last_error": endpoint.last_error}
            else:
                words = {"state": "VOID", "last_error": str(endpoint)} if isinstance(endpoint, P4vsError) else {}
            status[row.uuid] = {
                "is_connected": session is not None,
                "role": _ROLES[session.role] if session else "other",
                "status": {key: text for key, text in words.items() if text},
            }
        return status

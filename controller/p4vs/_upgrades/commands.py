"""The control socket's side of `p4vs upgrade`."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from finsy.proto import p4i
from google.protobuf.message import DecodeError

from p4vs._control_socket import Commands
from p4vs._errors import P4vsError
from p4vs._upgrades.supervisor import Supervisor
from p4vs_compiler.p4c import P4Program

_LARGEST_FILE = 64 << 20


def _contents(path: Path) -> bytes:
    try:
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            return path.read_bytes()
        reason: object = "it is missing, too large or not a plain file"
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
    raise P4vsError(f"the switch cannot read {path} ({reason}); run `p4vs upgrade` as the switch's user")


def _show(supervisor: Supervisor, _: Sequence[str]) -> str:
    launch, process = supervisor.launch, supervisor.instance.running.process
    shown = {
        "target": process.name,
        "pid": None if supervisor.client.is_down else process.pid,
        "p4runtime": supervisor.client.address,
        "binary": launch.binary and str(launch.binary),
        "program": launch.source and str(launch.source),
        "switch": launch.switch and str(launch.switch),
        "restarts": supervisor.restarts,
        "upgrades": supervisor.upgrades,
    }
    return json.dumps(shown, indent=2) + "\n"


def _upgrade(supervisor: Supervisor, arguments: Sequence[str]) -> str:
    paths = list(map(Path, arguments))
    if len(paths) not in (3, 4) or not all(path.is_absolute() and "\0" not in str(path) for path in paths):
        raise P4vsError("write the absolute paths BINARY P4INFO DEVICE_CONFIG [SOURCE], or use `p4vs upgrade`")
    binary, p4info, device_config, *source = paths
    try:
        program = P4Program(_contents(device_config), p4i.P4Info.FromString(_contents(p4info)))
    except DecodeError:
        raise P4vsError(f"{p4info} is not a binary P4Info; use `p4vs upgrade`, which makes one") from None
    pauses = supervisor.upgrade(binary, program, source[0] if source else None)
    has_interfaces = any(
        not each.device.startswith(("dpdk:", "vhost:", "vhost-client:")) for each in supervisor.devices.bound
    )
    kinds = {"Linux-interface": pauses.interfaces * has_interfaces, "DPDK": pauses.devices}
    paused = ", ".join(f"{kind} ports paused for {pause / 1e6:.1f} ms" for kind, pause in kinds.items() if pause)
    return f"upgraded; {paused}\n"


def _refuse(reason: str, _: Sequence[str]) -> str:
    raise P4vsError(reason)


def upgrade_commands(supervisor: Supervisor | None, is_attached: bool) -> Commands:
    commands = {"datapath/show": _show, "datapath/upgrade": _upgrade}
    if supervisor:
        return {name: partial(command, supervisor) for name, command in commands.items()}
    reason = (
        "this controller attached to a datapath that `p4vs datapath` started, and only a `p4vs run` that starts its "
        "own can replace it; export the connections, restart both, and import them"
        if is_attached
        else "this target cannot hand its ports over; restart the switch, or use the dpdk or t4p4s target"
    )
    return dict.fromkeys(commands, partial(_refuse, reason))

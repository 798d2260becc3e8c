"""The control sockets' side of `p4vs upgrade`: a controller's, and that of `p4vs datapath`."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from finsy.proto import p4i
from google.protobuf.message import DecodeError

from p4vs._control_socket import Commands
from p4vs._errors import P4vsError
from p4vs._targets.launch import Launch
from p4vs._targets.process import TargetProcess
from p4vs._upgrades.attachment import Attachment
from p4vs._upgrades.handover import Pauses
from p4vs._upgrades.lone_datapath import LoneDatapath
from p4vs._upgrades.offer import FOLLOW
from p4vs._upgrades.steward import Steward
from p4vs._upgrades.supervisor import Supervisor
from p4vs_compiler.p4c import P4Program

_SHOW, _UPGRADE, _UPGRADE_APART = "datapath/show", "datapath/upgrade", "datapath/upgrade-with"
_LARGEST_FILE = 64 << 20
_CANNOT = "this target cannot hand its ports over; restart the switch, or use the dpdk or t4p4s target"
_NEEDS_BOTH = (
    "the datapath and its controller run apart, so each needs a --unixctl; "
    "write `p4vs upgrade --unixctl CONTROLLER_SOCKET --datapath DATAPATH_SOCKET`"
)


def _contents(path: Path) -> bytes:
    try:
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            return path.read_bytes()
        reason: object = "it is missing, too large or not a plain file"
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
    raise P4vsError(f"the switch cannot read {path} ({reason}); run `p4vs upgrade` as the switch's user")


def _absolute(arguments: Sequence[str], counts: Sequence[int], names: str) -> list[Path]:
    paths = list(map(Path, arguments))
    if len(paths) not in counts or not all(path.is_absolute() and "\0" not in str(path) for path in paths):
        raise P4vsError(f"write the absolute paths {names}, or use `p4vs upgrade`")
    return paths


def _build(paths: Sequence[Path]) -> tuple[Path, P4Program, Path | None]:
    binary, p4info, device_config, *source = paths
    try:
        program = P4Program(_contents(device_config), p4i.P4Info.FromString(_contents(p4info)))
    except DecodeError:
        raise P4vsError(f"{p4info} is not a binary P4Info; use `p4vs upgrade`, which makes one") from None
    return binary, program, source[0] if source else None


def _described(launch: Launch, process: TargetProcess, address: str, restarts: int, upgrades: int) -> str:
    shown = {
        "target": process.name,
        "pid": None if process.wait(0) else process.pid,
        "p4runtime": address,
        "binary": launch.binary and str(launch.binary),
        "program": launch.source and str(launch.source),
        "switch": launch.switch and str(launch.switch),
        "restarts": restarts,
        "upgrades": upgrades,
    }
    return json.dumps(shown, indent=2) + "\n"


def _outcome(steward: Steward, pauses: Pauses) -> str:
    has_interfaces = any(
        not each.device.startswith(("dpdk:", "vhost:", "vhost-client:")) for each in steward.devices.bound
    )
    kinds = {"Linux-interface": pauses.interfaces * has_interfaces, "DPDK": pauses.devices}
    paused = ", ".join(f"{kind} ports paused for {pause / 1e6:.1f} ms" for kind, pause in kinds.items() if pause)
    return f"upgraded; {paused}\n" if paused else "upgraded\n"


def _show(supervisor: Supervisor, _: Sequence[str]) -> str:
    process, address = supervisor.instance.running.process, supervisor.client.address
    return _described(supervisor.launch, process, address, supervisor.restarts, supervisor.upgrades)


def _upgrade(supervisor: Supervisor, arguments: Sequence[str]) -> str:
    paths = _absolute(arguments, (3, 4), "BINARY P4INFO DEVICE_CONFIG [SOURCE]")
    return _outcome(supervisor, supervisor.upgrade(*_build(paths)))


def _follow(attachment: Attachment, arguments: Sequence[str]) -> str:
    match arguments:
        case [folder, pid] if folder.isprintable() and pid.isascii() and pid.isdigit() and len(pid) < 10:
            return _outcome(attachment, attachment.follow(Path(folder), int(pid)))
    raise P4vsError("only `p4vs datapath` gives this command; use `p4vs upgrade`")


def _show_lone(datapath: LoneDatapath, _: Sequence[str]) -> str:
    return _described(datapath.launch, datapath.running.process, datapath.address, 0, datapath.upgrades)


def _upgrade_lone(datapath: LoneDatapath, arguments: Sequence[str]) -> str:
    controller, *paths = _absolute(arguments, (4, 5), "CONTROLLER_SOCKET BINARY P4INFO DEVICE_CONFIG [SOURCE]")
    return datapath.upgrade(controller, *_build(paths))


def _refuse(reason: str, _: Sequence[str]) -> str:
    raise P4vsError(reason)


def _refusing(reason: str, *names: str) -> Commands:
    return dict.fromkeys(names, partial(_refuse, reason))


def upgrade_commands(steward: Steward | None) -> Commands:
    if isinstance(steward, Supervisor):
        own = _refusing("that `p4vs run` has a datapath of its own; leave out --datapath", FOLLOW, _UPGRADE_APART)
        return {_SHOW: partial(_show, steward), _UPGRADE: partial(_upgrade, steward), **own}
    if isinstance(steward, Attachment):
        return {FOLLOW: partial(_follow, steward), **_refusing(_NEEDS_BOTH, _SHOW, _UPGRADE)}
    return _refusing(_CANNOT, _SHOW, _UPGRADE)


def lone_datapath_commands(datapath: LoneDatapath) -> Commands:
    if not datapath.running.orders:
        return _refusing(_CANNOT, _SHOW, _UPGRADE)
    own = {_SHOW: partial(_show_lone, datapath), _UPGRADE_APART: partial(_upgrade_lone, datapath)}
    return {**own, **_refusing(_NEEDS_BOTH, _UPGRADE, FOLLOW)}

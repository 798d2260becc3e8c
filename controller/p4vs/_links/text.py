"""What `ovs-appctl` prints of bonds, LACP and BFD, and the `bfd_status` column, all as Open vSwitch lays them out."""

from collections.abc import Iterable, Iterator
from math import inf, isfinite

from p4vs._flow.forms import MAC
from p4vs._links.bfd import Session
from p4vs._links.bfd_frames import Flags, diagnostic_name
from p4vs._links.bond import Bond
from p4vs._links.lacp import Lacp, Status
from p4vs._links.lacp_frames import Party
from p4vs._links.ports import LinkedPort
from p4vs._links.settings import BondMode


def _truth(value: object) -> str:
    return "true" if value else "false"


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


def _by_name(port: LinkedPort) -> Iterable[tuple[str, int]]:
    return sorted((each.name, number) for number, each in port.interfaces.items())


def bond_lines(port: LinkedPort, bond: Bond, now: float) -> Iterator[str]:
    settings, active = bond.settings, port.interfaces.get(bond.active or 0)
    yield f"---- {port.settings.name} ----"
    yield f"bond_mode: {settings.mode}"
    yield f"bond-hash-basis: {settings.basis}"
    if settings.mode == BondMode.BALANCE_SLB:
        yield f"all members active: {_truth(settings.all_members_active)}"
    yield f"updelay: {_ms(settings.updelay)} ms"
    yield f"downdelay: {_ms(settings.downdelay)} ms"
    if isfinite(bond.rebalances_at):
        yield f"next rebalance: {_ms(bond.rebalances_at - now)} ms"
    yield f"lacp_status: {bond.negotiation}"
    yield f"lacp_fallback_ab: {_truth(settings.falls_back)}"
    is_missing = settings.primary and settings.primary not in dict(_by_name(port))
    yield f"active-backup primary: {settings.primary or '<none>'}{' (no such member)' if is_missing else ''}"
    yield f"active member mac: {MAC.format_value(active.mac if active else 0)}({active.name if active else 'none'})"
    for name, number in _by_name(port):
        member = bond.members[number]
        yield f"\nmember {name}: {'enabled' if member.is_enabled else 'disabled'}"
        if number == bond.active:
            yield "  active member"
        if (end := bond.switches_at(member)) < inf:
            yield f"  {'downdelay' if member.is_enabled else 'updelay'} expires in {_ms(end - now)} ms"
        yield f"  may_enable: {_truth(member.is_up)}"
        loads = ((share, load // 1024) for share, load in sorted(bond.loads.items()) if bond.shares[share] == number)
        yield from (f"  hash {share}: {load} kB load" for share, load in loads if load)
    yield ""


def bond_summary(port: LinkedPort, bond: Bond) -> str:
    return f"{port.settings.name}\t{bond.settings.mode}\t0\t{', '.join(name for name, _ in _by_name(port))}"


def _party_lines(who: str, party: Party) -> Iterator[str]:
    yield f"\n  {who} sys_id: {MAC.format_value(party.system)}"
    yield f"  {who} sys_priority: {party.system_priority}"
    yield f"  {who} port_id: {party.port}"
    yield f"  {who} port_priority: {party.port_priority}"
    yield f"  {who} key: {party.key}"
    yield f"  {who} state:" + "".join(f" {flag.name}".lower() for flag in party.state)


def lacp_lines(port: LinkedPort, lacp: Lacp) -> Iterator[str]:
    settings = lacp.settings
    yield f"---- {port.settings.name} ----"
    yield f"  status: {'active' if settings.is_active else 'passive'}{' negotiated' * lacp.is_negotiated}"
    yield f"  sys_id: {MAC.format_value(settings.system)}"
    yield f"  sys_priority: {settings.system_priority}"
    yield f"  aggregation key: {lacp.key}"
    yield f"  lacp_time: {'fast' if settings.is_fast else 'slow'}"
    for name, number in _by_name(port):
        link = lacp.links[number]
        yield f"\nmember: {name}: {link.status} {'attached' if link.is_attached else 'detached'}"
        yield f"  port_id: {link.settings.port_id}"
        yield f"  port_priority: {link.settings.port_priority}"
        yield f"  may_enable: {_truth(lacp.is_usable(link))}"
        yield from _party_lines("actor", lacp.actor(link))
        yield from _party_lines("partner", link.partner)


_LACP_COUNTS = {
    "TX PDUs": "sent",
    "RX PDUs": "received",
    "RX Bad PDUs": "bad",
    "RX Marker Request PDUs": "markers",
    "Link Expired": Status.EXPIRED,
    "Link Defaulted": Status.DEFAULTED,
    "Carrier Status Changed": "carrier",
}


def lacp_count_lines(port: LinkedPort, lacp: Lacp) -> Iterator[str]:
    yield f"---- {port.settings.name} statistics ----"
    for name, number in _by_name(port):
        yield f"\nmember: {name}:"
        yield from (f"  {title}: {lacp.links[number].counts[key]}" for title, key in _LACP_COUNTS.items())


def _flag_names(flags: Flags) -> str:
    return " ".join(str(flag.name).lower() for flag in flags) or "none"


def bfd_lines(session: Session, now: float) -> Iterator[str]:
    remote = session.remote
    yield f"  Forwarding: {_truth(session.is_forwarding)}"
    yield f"  Detect Multiplier: {session.settings.multiplier}"
    yield f"  Concatenated Path Down: {_truth(session.settings.path_is_down)}"
    yield f"  TX Interval: Approx {_ms(session.tx_interval)}ms"
    yield f"  RX Interval: Approx {_ms(session.rx_interval)}ms"
    for title, time in (
        ("Detect", session.detection_at),
        ("Next TX", session.sending_at),
        ("Last TX", session.sent_at),
    ):
        yield f"  {title} Time: " + (f"now {_ms(time - now):+}ms" if isfinite(time) else "none")
    ours = "Local", session.flags, session.state, session.diagnostic, session.discriminator, session.announced
    theirs = "Remote", remote.flags, remote.state, remote.diagnostic, remote.sender, remote
    for who, flags, state, diagnostic, discriminator, intervals in (ours, theirs):
        yield f"\n  {who} Flags: {_flag_names(flags)}"
        yield f"  {who} Session State: {state.name.lower()}"
        yield f"  {who} Diagnostic: {diagnostic_name(diagnostic)}"
        yield f"  {who} Discriminator: {discriminator:#x}"
        yield f"  {who} Minimum TX Interval: {intervals.min_tx // 1000}ms"
        yield f"  {who} Minimum RX Interval: {intervals.min_rx // 1000}ms"
    yield f"  Remote Detect Multiplier: {remote.multiplier}"


def bfd_status(session: Session) -> dict[str, str]:
    return {
        "state": session.state.name.lower(),
        "forwarding": _truth(session.is_forwarding),
        "diagnostic": diagnostic_name(session.diagnostic),
        "remote_state": session.remote.state.name.lower(),
        "remote_diagnostic": diagnostic_name(session.remote.diagnostic),
        "flap_count": str(session.flaps),
    }

"""What is wrong with a running switch, and what to do about it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from p4vs._drops.names import MEANINGS
from p4vs._monitoring.snapshot import Fill, port_title
from p4vs._monitoring.window import PortChange, Window

MANY_MASKS, FAST_MASK_GROWTH = 256, 64  # on one port; the second, within a window
NEARLY_FULL, SATURATED = 0.9, 0.9
KEPT_WAITING, MOSTLY_ASLEEP = 0.1, 0.25  # shares of the forwarding thread's time
_NAMED = 3

_SLOW_PATH_DROPS = {"miss_queue_full", "miss_timeout", "cpu_queue_full", "controller_not_reading", "controller_busy"}
_ADVICE_FOR_DROPS = {
    "rx_queue_full": "packets come faster than the core forwards them; see that it is not shared, or send less",
    "rx_error": "see that no host sends frames over 65,279 bytes, or GRE with checksums and offloads",
    "tx_queue_full": "the receiver is too slow; see to it, or meter what is sent there",
    "tx_over_mtu": "raise the output port's MTU, or lower the sender's",
    "tx_link_down": "set the output interface up",
    "tx_error": "see the kernel's log",
    "no_buffer": "raise --buffers",
    "no_port": "bind that port with --port, or correct the rule",
    "no_controller": "see why the controller was away",
    "action_lists_full": "use fewer different actions",
    "ct_table_full": "raise --max-connections, or limit the port or zone that opens them",
    "ct_zone_full": "raise that zone's limit with dpctl/ct-set-limits",
    "ct_port_full": "if its traffic is sound, raise its budget with `budget/set port=PORT,connections=N`",
    "sample_rate": "raise --sample-limit, or sample fewer packets",
    "ct_nat_spent": "give NAT more addresses or ports",
    "punt_rate": "raise --packet-in-limit, or send less to the OpenFlow controller",
    "packet_in_unread": "see to the OpenFlow controller",
    "no_underlay": "give --port underlay=DEVICE and --underlay-ip",
    "tunnel_no_route": "add an --underlay-route",
    "tunnel_no_neighbour": "see that the next hop is up, or give --underlay-neighbour",
    **dict.fromkeys(
        ("translation_limit", "too_many_passes", "recirculation_limit", "recirculation_queue_full"),
        "find the loop with `p4vs lint` and `p4vs trace`",
    ),
}
FAULTY_DROPS = _SLOW_PATH_DROPS | _ADVICE_FOR_DROPS.keys()  # the rest are the rules' choice, or the sender's fault


class Finding(NamedTuple):
    check: str
    what: str
    advice: str
    is_problem: bool = True  # else a note


@dataclass(frozen=True)
class Evidence:
    window: Window
    sharers: (
        Mapping[int, Sequence[tuple[int, str, float]]] | None
    )  # of each forwarding thread's CPU, if it is on this host


def _by(change: PortChange) -> str:
    return f"port {port_title(change.now)}"


def _budget(change: PortChange, kind: str) -> str:
    return f"`budget/set port={change.now['number']},{kind}=N`"


def _masks(evidence: Evidence) -> Iterator[Finding]:
    window = evidence.window
    for change in window.ports:
        masks, narrowed = change.now["held"].get("masks", 0), change.counts["narrowed"]
        if masks >= MANY_MASKS or change.new_masks >= FAST_MASK_GROWTH or narrowed:
            what = f"{_by(change)} has {masks:,} masks for {change.now['held']['megaflows']:,} megaflows"
            what += f", {change.new_masks:,} of them new" * (change.new_masks > 0)
            what += f"; its budget made {narrowed:,} megaflows narrower" * bool(narrowed)
            if window.lookups:
                what += f"; a lookup tries {window.counts['subtable_probes'] / window.lookups:.1f} masks on average"
            advice = "see what it sends with `p4vs capture`, and which of its rules match on several fields; "
            yield Finding("mask growth", what, f"{advice}{_budget(change, 'masks')} bounds the cost")


def _is_full(fill: Fill) -> bool:
    return fill["entries"] >= max(NEARLY_FULL * fill["limit"], 1)


def _has(name: str, fill: Fill) -> str:
    return f"{name} has {fill['entries']:,} of {fill['limit']:,} entries"


def _most_on(window: Window, kind: str) -> str:
    top = max(window.ports, key=lambda change: change.now["held"].get(kind, 0), default=None)
    held = top.now["held"].get(kind, 0) if top else 0
    return f"; {_by(top)} has {held:,}" if top and held else ""


def _tables(evidence: Evidence) -> Iterator[Finding]:
    window = evidence.window
    tables = dict(window.now["tables"])
    megaflows, connections = tables.pop("megaflow"), tables.pop("connections")
    if (refused := window.counts["over_flow_limit"]) or _is_full(megaflows):
        what = _has("the megaflow table", megaflows) + f", and refused {refused:,}" * bool(refused)
        advice = "raise --flow-limit, lower --max-idle, or give that port a budget of megaflows"
        if megaflows["limit"] < window.now["levels"]["configured_flow_limit"]:
            advice = "the controller lowered the limit, since it reads counters too slowly; give it a CPU of its own"
        yield Finding("full table", what + _most_on(window, "megaflows"), advice)
    if _is_full(connections):
        what = _has("the connection table", connections) + _most_on(window, "connections")
        yield Finding("full table", what, _ADVICE_FOR_DROPS["ct_table_full"])
    for zone, fill in window.now["zones"].items():
        if _is_full(fill):
            yield Finding("full table", _has(f"connection zone {zone}", fill), _ADVICE_FOR_DROPS["ct_zone_full"])
    full = [_has(f"the table {name}", fill) for name, fill in tables.items() if _is_full(fill) and name != "microflow"]
    if not full and (refused := window.counts["table_full"]):
        full = [f"the target had no room for {refused:,} megaflows or their actions"]
    for what in full:
        yield Finding("full table", what, "use fewer different actions, or enlarge the table in the P4 program")


def _budgets(evidence: Evidence) -> Iterator[Finding]:
    for change in evidence.window.ports:
        for kind, is_refused in (("megaflows", change.counts["over_budget"]), ("connections", False)):
            held, most = change.now["held"].get(kind, 0), change.now["budgets"].get(kind, 0)
            if most and (is_refused or _is_full(Fill(entries=held, limit=most))):
                what = f"{_by(change)} has {held:,} of its {most:,} {kind}"
                yield Finding("full budget", what, f"if its traffic is sound, raise that with {_budget(change, kind)}")


def _slow_path(evidence: Evidence) -> Iterator[Finding]:
    window, upcalls = evidence.window, evidence.window.counts["upcalls"]
    dropped = sum(change.drops[name] for change in window.ports for name in _SLOW_PATH_DROPS)
    if not dropped and window.slow_path_load < SATURATED:
        return
    what = f"the controller is busy {window.slow_path_load:.0%} of the time"
    what += f", at {window.rate('upcalls'):,.0f} upcalls a second"
    what += f", and {dropped / window.seconds:,.0f} packets a second are dropped waiting for it" * bool(dropped)
    top = max(window.ports, key=lambda change: change.counts["upcalls"], default=None)
    if window.counts["revalidated"] > upcalls or not top or not top.counts["upcalls"]:
        advice = "its time goes to rule changes or OpenFlow requests; send fewer, and put changes in bundles"
    else:
        what += f"; {_by(top)} causes {min(top.counts['upcalls'] / upcalls, 1):.0%} of the upcalls"
        advice = "see what that port sends with `p4vs capture`; rules that read fewer fields need fewer megaflows"
        if window.counts["run_by_controller"] > upcalls / 2:
            advice = "the datapath cannot run these packets' actions; `p4vs trace` shows what they are"
    if window.share_of_time("controller", "cpu_seconds") < window.slow_path_load / 2:
        advice += "; it ran for under half of that time, so also give it a CPU of its own"
    yield Finding("saturated slow path", what, advice)


def _cores(evidence: Evidence) -> Iterator[Finding]:
    window, processes = evidence.window, evidence.window.now["processes"]
    for core, rates in window.cores:
        if (waited := rates["wait_seconds"]) < KEPT_WAITING or rates["run_seconds"] + waited < MOSTLY_ASLEEP:
            continue
        thread = "a forwarding thread" if len(window.cores) > 1 else "the forwarding thread"
        what = f"{thread} waited for CPU {core['cpu']:.0f} for {min(waited, 1):.0%} of the time"
        ours = {
            processes["datapath"]["pid"]: "the datapath's other threads",
            processes["controller"]["pid"]: "the controller",
        }
        others = [
            f"{ours.get(pid, name)} (pid {pid}, {seconds / window.seconds:.0%})"
            for pid, name, seconds in (evidence.sharers or {}).get(int(core["thread"]), ())
        ]
        what += f", which it shares with {', '.join(others[:_NAMED])}" * bool(others)
        advice = "move the others off it with taskset or a cpuset, or choose another with --cores"
        if core["allowed_cpus"] > 1:
            advice = "give it a CPU of its own with --cores, and keep other work off that one"
        yield Finding("shared core", what, advice)


def _datapath(evidence: Evidence) -> Iterator[Finding]:
    window, advice = evidence.window, "the switch's log has the cause, after `starting the target again`"
    if not window.now["levels"]["datapath_up"]:
        yield Finding("no datapath", "it has died, and nothing is forwarded until it is started again", advice)
    elif restarts := window.now["counts"]["datapath_restarts"]:
        what = f"it was restarted {restarts:,} time{'s' * (restarts != 1)}, and lost its connections"
        yield Finding("datapath died", what, advice, is_problem=bool(window.counts["datapath_restarts"]))


def _links(evidence: Evidence) -> Iterator[Finding]:
    for change in evidence.window.ports:
        if change.now["link_up"] is False:
            yield Finding("link down", f"{_by(change)} has no link", "set its interface up, and see to the other end")


def _control(evidence: Evidence) -> Iterator[Finding]:
    levels = evidence.window.now["levels"]
    if levels["awaiting_rules"]:
        what = "the controller waits for its rules, and sets up no new flow meanwhile"
        yield Finding("no rules", what, "load them, and then say `flow-restore-wait false`")
    elif not levels["rules"]:
        yield Finding("no rules", "the tables are empty, so all is dropped", "load rules", is_problem=False)
    if (connected := levels["controllers_connected"]) < levels["controllers_configured"]:
        what = f"{connected} of {levels['controllers_configured']} OpenFlow controllers are connected"
        yield Finding("no controller", what, "see that it runs at the address of --controller", not connected)


def _state(evidence: Evidence) -> Iterator[Finding]:
    if evidence.window.now["levels"].get("state_unwritable"):  # the controller may be older than this command
        what = "the last write to --state failed, and changes that cannot be saved are refused"
        yield Finding("unwritable state", what, "make room on its disk; the next change that is saved clears this")


def _drops(evidence: Evidence) -> Iterator[Finding]:
    window, earlier = evidence.window, Counter[str]()
    for name, advice in _ADVICE_FOR_DROPS.items():
        if count := sum(change.drops[name] for change in window.ports):
            top = max(window.ports, key=lambda change: change.drops[name])
            what = f"{count:,} packets were dropped as {name}, most of them from {_by(top)}: {MEANINGS[name]}"
            yield Finding("drops", what, advice)
    for port in window.now["ports"]:
        earlier.update({name: count for name, count in port["drops"].items() if name in FAULTY_DROPS})
    past = [
        (name, count) for name, count in earlier.most_common() if not any(each.drops[name] for each in window.ports)
    ]
    if past:
        what = ", ".join(f"{count:,} as {name}" for name, count in past[:_NAMED])
        yield Finding("earlier drops", what, "`p4vs drops` shows them by port", is_problem=False)


_CHECKS: tuple[Callable[[Evidence], Iterator[Finding]], ...] = (
    *(_datapath, _control, _state, _links, _masks, _tables, _budgets, _slow_path, _cores, _drops),
)


def diagnose(evidence: Evidence) -> list[Finding]:
    """Problems come before notes."""
    return sorted((each for check in _CHECKS for each in check(evidence)), key=lambda each: not each.is_problem)

"""One screen of `p4vs top`. Users' text goes in as Text, so that it is never read as markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from p4vs._drops.names import MEANINGS
from p4vs._monitoring.diagnosis import Evidence, diagnose
from p4vs._monitoring.snapshot import Fill, port_title, printable
from p4vs._monitoring.window import PortChange, Window

_SUMMARY_LINES, _LINES_FOR_HEADINGS, _MOST_PROBLEMS = 5, 6, 3


def _short(number: float) -> str:
    for size, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}{prefix}"
    return f"{number:.1f}" if 0 < number < 10 and not isinstance(number, int) else f"{number:.0f}"


def _share(part: float, whole: float) -> str:
    return f"{min(part / whole, 1):.1%}" if whole else "-"


def _of(fill: Fill) -> str:
    return f"{fill['entries']:,} of {fill['limit']:,}"


def _line(text: str, style: str = "") -> Text:
    return Text(text, style, no_wrap=True, overflow="ellipsis")


def _summary(window: Window) -> list[str]:
    counts, levels, tables, lookups = window.counts, window.now["levels"], window.now["tables"], window.lookups
    received, sent = (
        _short(sum(port.counts[name] for port in window.ports) / window.seconds)
        for name in ("rx_packets", "tx_packets")
    )
    dropped = _short(sum(port.drops.total() for port in window.ports) / window.seconds)
    memory = (f"{name} {each['resident_bytes'] / 2**20:,.0f} MiB" for name, each in window.now["processes"].items())
    by_core = ", ".join(f"{_short(rates['rx_packets'])} on CPU {core['cpu']:.0f}" for core, rates in window.cores)
    return [
        f"Packets/s  {received} in, {sent} out, {dropped} dropped" + f"; {by_core}" * (len(window.cores) > 1),
        f"Lookups    {_share(counts['hits'], lookups)} hit ({_share(counts['microflow_hits'], lookups)} microflow), "
        f"{_short(window.rate('misses'))} misses/s, {counts['subtable_probes'] / (lookups or 1):.1f} masks tried each",
        f"Megaflows  {_of(tables['megaflow'])} learned, {levels['compiled']:,} compiled, {levels['masks']:,} masks",
        f"Slow path  {window.slow_path_load:.0%} busy, {_short(window.rate('upcalls'))} upcalls/s, "
        f"{levels['upcall_backlog']:,} queued, {_short(window.rate('revalidated'))} revalidated/s",
        f"Holding    {tables['connections']['entries']:,} connections; {', '.join(memory)}",
    ]


def _table(texts: Sequence[str], headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """The columns that `texts` names are set to the left, and the widest gives way on a narrow screen."""
    columns = (
        Column(heading) if heading in texts else Column(heading, justify="right", no_wrap=True) for heading in headings
    )
    table = Table(*columns, box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="reverse")
    for row in rows:
        table.add_row(*map(_line, row))
    return table


def _port_rows(window: Window) -> list[list[str]]:
    def row(change: PortChange) -> list[str]:
        counts, title = change.counts, port_title(change.now) + " down" * (change.now["link_up"] is False)
        flows = counts["rx_packets"], 8 * counts["rx_bytes"], counts["tx_packets"], 8 * counts["tx_bytes"]
        rates = (_short(each / window.seconds) for each in (*flows, change.drops.total(), counts["upcalls"]))
        return [
            title,
            *rates,
            *(f"{change.now['held'].get(each, 0):,}" for each in ("megaflows", "masks", "connections")),
        ]

    def activity(change: PortChange) -> float:
        return change.counts["rx_packets"] + change.counts["tx_packets"] + change.drops.total()

    return list(map(row, sorted(window.ports, key=activity, reverse=True)))


def _cause(causes: Iterable[dict[str, Any]], port: int, name: str) -> str:
    """The rule or table that has dropped the most of these."""
    for cause in causes:
        if (cause.get("port"), cause["reason"]) == (port, name):
            rule = f" priority={cause['priority']},{cause['match']}".rstrip(",") if "match" in cause else ""
            return printable(f"mostly table={cause['table']}{rule}")
    return MEANINGS.get(name, "")


def _drop_rows(window: Window) -> list[list[str]]:
    drops = [
        (each.drops[name], total, name, each.now) for each in window.ports for name, total in each.now["drops"].items()
    ]
    drops.sort(key=lambda drop: drop[:2], reverse=True)
    causes = window.now["drop_causes"]
    return [
        [_short(new / window.seconds), _short(total), port_title(port), name, _cause(causes, port["number"], name)]
        for new, total, name, port in drops
    ]


def _flow_rows(window: Window) -> list[list[str]]:
    return [
        [_short(flow["packets"]), _short(8 * flow["bytes"]), printable(flow["actions"]), printable(flow["match"])]
        for flow in window.now["flows"]
    ]


def _fair_shares(wanted: Sequence[int], room: int) -> list[int]:
    level = max(wanted)
    while level > 1 and sum(min(each, level) for each in wanted) > room:
        level = min(level - 1, room)
    return [min(each, level) for each in wanted]


def screen(window: Window, height: int | None = None) -> RenderableType:
    """Without a height, it has every row."""
    problems = [each for each in diagnose(Evidence(window, None)) if each.is_problem][: height and _MOST_PROBLEMS]
    lists = _port_rows(window), _flow_rows(window), _drop_rows(window)
    room = height - _SUMMARY_LINES - _LINES_FOR_HEADINGS - len(problems) if height else sum(map(len, lists))
    ports, flows, drops = (
        rows[:most] for rows, most in zip(lists, _fair_shares([*map(len, lists)], room), strict=True)
    )
    port_headings = "PORT", "RX/s", "bit/s", "TX/s", "bit/s", "DROP/s", "UPCALL/s", "FLOWS", "MASKS", "CONNS"
    return Group(
        *map(_line, _summary(window)),
        *(_line(f"! {each.check}: {each.what}", "bold red") for each in problems),
        "",
        _table(["PORT"], port_headings, ports),
        "",
        _table(["ACTIONS", "MEGAFLOW"], ("PKT/s", "bit/s", "ACTIONS", "MEGAFLOW"), flows),
        "",
        _table(["PORT", "NAME", "WHY"], ("DROP/s", "TOTAL", "PORT", "NAME", "WHY"), drops),
    )

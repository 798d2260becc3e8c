"""Lays the page out. It has no script, and loads nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import pairwise
from xml.etree.ElementTree import Element

from p4vs._answers.report.charts import Axis, chart, round_end
from p4vs._answers.report.costs import Cost
from p4vs._answers.report.history import History, Sample
from p4vs._answers.report.markup import document, tag
from p4vs._answers.wording import counted, listed, shortened
from p4vs._flow.slots import SLOTS
from p4vs._rules.printing import format_rule

_RULES_SHOWN = 15
_LONGEST_NAME = 60
_LONGEST_RULE = 240
_PACKETS_A_RATE = 25  # at least, if there are enough; a rate over fewer is noise
_TIME_UNITS = (("seconds", 1), ("milliseconds", 1e-3), ("microseconds", 1e-6))


def render(
    source: str, inputs: Sequence[str], history: History, costs: Sequence[Cost], names: Mapping[int, str]
) -> str:
    """`names` are those of tables."""
    header = tag(
        "header",
        tag("p.brand", "p4vs megaflow report"),
        tag("h1", source),
        tag("p.quiet", f"What an empty cache learns from {', '.join(inputs)}."),
    )
    if history.latest.packets:
        parts = [_figures(history.latest), tag("div.charts", *_charts(history.samples())), _rules(costs, names)]
    else:
        parts = [
            tag("section.card", tag("h2", "No packets"), tag("p.quiet", "The input holds none, so the cache is empty."))
        ]
    style_sheet = files(__package__).joinpath("style.css").read_text()
    return document(f"{source}: megaflow report", style_sheet, tag("main", header, *parts))


def _percent(share: float) -> str:
    """Rounds down, so that 100% means all."""
    return f"{int(share * 1000 + 1e-9) / 10:g}%"


def _figures(total: Sample) -> Element:
    figures = (
        ("Hit rate", _percent(total.hits / total.packets), f"{total.hits:,} found their megaflows"),
        ("Packets", f"{total.packets:,}", f"{total.packets - total.hits:,} had to be translated"),
        ("Megaflows", f"{total.megaflows:,}", "in the cache at the end"),
        ("Masks", f"{total.masks:,}", "a lookup may try each"),
    )
    cards = (
        tag("div.card", tag("dt", name), tag("dd.figure", value), tag("dd.quiet", note))
        for name, value, note in figures
    )
    return tag("dl.figures", *cards)


def _charts(samples: list[Sample]) -> Iterator[Element]:
    last = samples[-1]
    title, unit = next(((name, unit) for name, unit in _TIME_UNITS if last.seconds >= 4 * unit), ("packets", 0))

    def place(sample: Sample) -> float:
        return sample.seconds / unit if unit else sample.packets

    def count(value: float) -> str:
        return f"{value:,.0f}"

    across = Axis(place(last), count, title)
    stride = max(min(_PACKETS_A_RATE // samples[0].packets, len(samples) // 8), 1)
    spans = pairwise([Sample(), *samples[::-stride][: len(samples) // stride][::-1]])
    rates = [(place(end), (end.hits - start.hits) / (end.packets - start.packets)) for start, end in spans]
    yield chart(
        "Hit rate",
        "The share of recent packets that needed no translation.",
        rates,
        across,
        Axis(1, _percent, step=0.25),
    )
    for name, remark, values in (
        ("Megaflows", "Entries in the cache.", [sample.megaflows for sample in samples]),
        ("Masks", "Different sets of bits that they match.", [sample.masks for sample in samples]),
    ):
        points = list(zip(map(place, samples), values, strict=True))
        yield chart(name, remark, points, across, Axis(round_end(max(values)), count))


def _rules(costs: Sequence[Cost], names: Mapping[int, str]) -> Element:
    title = tag("h2", "The rules that cost the most masks")
    if not costs:
        return tag("section.card", title, tag("p.quiet", "No rule added a bit to any mask."))
    method = (
        "Each mask is charged to the rule that asked for its rarest bits: those that the fewest other masks have."
        " A rule asks for bits when it matches, and also when it has to be ruled out."
        " Rules of one table that match the same bits count as one."
    )
    rows = tag("ol.rules", *(_rule(cost, costs[0].charged, names) for cost in costs[:_RULES_SHOWN]))
    rest = [tag("p.quiet", f"And {len(costs) - _RULES_SHOWN:,} more.")] if costs[_RULES_SHOWN:] else []
    return tag("section.card", title, tag("p.quiet", method), rows, *rest)


def _rule(cost: Cost, most_charged: int, names: Mapping[int, str]) -> Element:
    rule, *alike = (rule for rule, _ in cost.rules.most_common())
    table = f"table {rule.table}" + (f" ({shortened(names[rule.table], _LONGEST_NAME)})" if rule.table in names else "")
    others = f"; likewise {'lines' if alike[1:] else 'line'} {listed(each.line for each in alike)}" if alike else ""
    charge = tag(
        "div",
        tag("strong", counted(cost.charged, "mask")),
        tag("div.bar", tag("div", style=f"width: {cost.charged / most_charged:.1%}")),
        tag("p.quiet", f"has bits in {len(cost.masks):,}"),
    )
    terms = re.findall("[^,]+,?", shortened(format_rule(rule), _LONGEST_RULE))  # a line breaks between them
    about = tag(
        "div",
        tag("p", tag("strong", f"{rule.file}:{rule.line}"), " ", tag("span.quiet", table + others)),
        tag("code", *(tag("span", term) for term in terms)),
        tag("p.fields", *(tag("span", name) for name, slot in SLOTS.items() if slot.mask & cost.bits)),
    )
    return tag("li", charge, about)

"""Prints rules, groups, meters and the option map, one a line, as `ovs-ofctl` and a RULES folder take them."""

from collections.abc import Iterable, Iterator

from p4vs._flow.fields import Field
from p4vs._flow.forms import ones
from p4vs._flow.match_text import format_match
from p4vs._flow.port_numbers import format_port
from p4vs._rules.actions import format_actions
from p4vs._rules.groups import Bucket, Group
from p4vs._rules.meter_syntax import FLAGS
from p4vs._rules.meters import Meter
from p4vs._rules.rule import Rule
from p4vs._rules.tunnel_options import TunnelOption


def format_rule(rule: Rule) -> str:
    return f"{_head(rule)} actions={format_actions(rule.actions)}"


def format_rules(rules: Iterable[Rule]) -> Iterator[str]:
    """As `format_rule` does, but quicker where rules share actions, as loaded ones do."""
    texts: dict[int, str] = {}  # of actions and of lists
    for rule in list(rules):  # which keeps the actions alive, and so their ids their own
        text = texts.get(id(rule.actions))
        if text is None:
            words = [texts.get(id(action)) or texts.setdefault(id(action), str(action)) for action in rule.actions]
            text = texts[id(rule.actions)] = ",".join(words) or "drop"
        yield f"{_head(rule)} actions={text}"


def _head(rule: Rule) -> str:
    text = f"cookie={rule.cookie:#x},table={rule.table}" if rule.cookie else f"table={rule.table}"
    if rule.idle_timeout or rule.hard_timeout or rule.importance or rule.flags:
        numbers = ("idle_timeout", "hard_timeout", "importance")
        text = ",".join((text, *(f"{name}={n}" for name in numbers if (n := getattr(rule, name))), *rule.flags))
    match = format_match(rule.value, rule.mask)
    return f"{text},priority={rule.priority},{match}" if match else f"{text},priority={rule.priority}"


def format_group(group: Group) -> str:
    numbered = any(bucket.bucket_id != at for at, bucket in enumerate(group.buckets))
    return _joined(
        f"group_id={group.group_id},type={group.type}",
        group.selection_method and f"selection_method={group.selection_method}",
        group.selection_method_param and f"selection_method_param={group.selection_method_param}",
        group.fields and f"fields({','.join(_hashed_field(*each) for each in group.fields)})",
        *(_bucket(bucket, numbered, group.type == "select") for bucket in group.buckets),
    )


def _hashed_field(field: Field, mask: int) -> str:
    return field.name if mask == ones(field.text_width) else f"{field.name}={field.form.format_value(mask)}"


def _bucket(bucket: Bucket, numbered: bool, weighted: bool) -> str:
    return "bucket=" + _joined(
        numbered and f"bucket_id:{bucket.bucket_id}",  # OpenFlow 1.5 is the first to have them
        weighted and f"weight:{bucket.weight}",
        bucket.watch_port is not None and f"watch_port:{format_port(bucket.watch_port)}",
        bucket.watch_group is not None and f"watch_group:{bucket.watch_group}",
        f"actions={format_actions(bucket.actions)}",
    )


def format_meter(meter: Meter) -> str:
    bands = (
        _joined(
            f"type={band.type},rate={band.rate}",
            band.burst_size and f"burst_size={band.burst_size}",
            band.prec_level and f"prec_level={band.prec_level}",
        )
        for band in meter.bands
    )
    return _joined(f"meter={meter.meter_id}", *filter(meter.flags.__contains__, FLAGS), f"bands={','.join(bands)}")


def format_tunnel_option(index: int, option: TunnelOption) -> str:
    return f"{{class={option.option_class:#x},type={option.type:#x},len={option.length}}}->tun_metadata{index}"


def _joined(*parts: object) -> str:
    return ",".join(str(part) for part in parts if part)

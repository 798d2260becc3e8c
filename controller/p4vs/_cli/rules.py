"""`p4vs rules`."""

from p4vs._cli import options
from p4vs._cli.formats import Format, TextOrJson, errors_as, print_json, warnings_of
from p4vs._cli.loading import load, print_rules
from p4vs._flow.match_text import format_match
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.printing import format_group, format_meter, format_rule, format_tunnel_option
from p4vs._rules.rule import Rule

_AS_THEY_ARE = ("file", "line", "table", "priority", "idle_timeout", "hard_timeout", "importance", "flags")


def rules(rules: options.Rules, ports: options.PortsFile = None, form: Format = TextOrJson.TEXT) -> None:
    """Print the rules, one a line, in a form that `ovs-ofctl add-flows` loads."""
    with errors_as(form):
        pipeline = load(rules, ports)
    if form is TextOrJson.JSON:
        print_json(_pipeline_data(pipeline))
    else:
        print_rules(pipeline)


def _pipeline_data(pipeline: Pipeline) -> dict[str, object]:
    return {
        "rules": list(map(_rule_data, pipeline.rules)),
        "groups": [{"id": number, "text": format_group(group)} for number, group in pipeline.groups.items()],
        "meters": [{"id": number, "text": format_meter(meter)} for number, meter in pipeline.meters.items()],
        "tlv_map": [format_tunnel_option(*each) for each in pipeline.tlv_map.items()],
        "ports": [
            {"number": port.number, "name": port.name, "type": port.kind, "options": port.options}
            for port in pipeline.ports.values()
        ],
        **warnings_of(pipeline),
    }


def _rule_data(rule: Rule) -> dict[str, object]:
    return {
        **{name: getattr(rule, name) for name in _AS_THEY_ARE},
        "cookie": hex(rule.cookie),  # many readers of JSON keep only 53 bits of a number
        "match": format_match(rule.value, rule.mask),
        "actions": list(map(str, rule.actions)),
        "text": format_rule(rule),
    }

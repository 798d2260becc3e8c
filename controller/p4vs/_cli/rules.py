"""`p4vs rules`."""

from p4vs._cli import options
from p4vs._cli.loading import load
from p4vs._rules.printing import format_rule


def rules(rules: options.Rules, ports: options.PortsFile = None) -> None:
    """Print the rules, one a line, in a form that `ovs-ofctl add-flows` loads."""
    for rule in load(rules, ports).rules:
        print(format_rule(rule))

"""OpenFlow 1.5 requests, made from rule text."""

import struct

from p4vs._rules.load import parse_pipeline
from p4vs._wire.flows import COMMANDS, instructions_of
from p4vs._wire.matches import oxm_match
from p4vs._wire.messages import message
from p4vs._wire.versions import V15

BARRIER = message(V15, "barrier")
_ANY, _RESET_COUNTS = 0xFFFFFFFF, 4


def flow_mod(command, rule, reset_counts=False):
    if isinstance(rule, str):
        (rule,) = parse_pipeline(rule).rules
    numbers = rule.table, COMMANDS.index(command), rule.idle_timeout, rule.hard_timeout, rule.priority
    head = struct.pack("!Q8xBBHHHIIIH2x", rule.cookie, *numbers, _ANY, _ANY, _ANY, _RESET_COUNTS * reset_counts)
    return message(V15, "flow_mod", head + oxm_match(rule.value, rule.mask, V15) + instructions_of(rule, V15))


def bundle(*requests):
    """The requests that store these and commit them. Only the commit has a reply."""
    adds = (message(V15, "bundle_add", struct.pack("!I2xH", 1, 3) + request) for request in requests)
    return [*adds, message(V15, "bundle_control", struct.pack("!IHH", 1, 4, 3))]

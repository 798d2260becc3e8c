"""The states that the connection tracker can give a packet."""

import re
from functools import reduce
from operator import or_

from p4vs._errors import P4vsError
from p4vs._flow import protocols as p
from p4vs._flow.forms import CT_STATE
from p4vs._flow.words import quoted

# Pairs of flags that ovs-fields(7) says never come together.
EXCLUSIVE = (p.CT_NEW | p.CT_EST, p.CT_NEW | p.CT_RPL, p.CT_INV | p.CT_NEW, p.CT_INV | p.CT_EST, p.CT_INV | p.CT_RPL)
_WIDTH = 8


def parse_ct_state(text: str) -> int:
    """As in `trk,est`, `est|rpl` or `+trk+est-rpl`. A packet that has been through `ct` always has `trk`."""
    flags = (CT_STATE.parse(word, _WIDTH, {})[0] for word in re.findall(r"[^,|\s]+", text))
    state = reduce(or_, flags, p.CT_TRK)
    for pair in EXCLUSIVE:
        if state & pair == pair:
            both = CT_STATE.format(pair, 0xFF, _WIDTH).replace("|", " and ")
            raise P4vsError(f"the state {quoted(text)} has both {both}, which no packet has; leave one out")
    return state

"""What rule churn leaves behind is forgotten."""

import gc
import struct
import weakref
from types import SimpleNamespace

from p4vs._cache.megaflows import RESTING_IDS, Megaflows
from p4vs._cache.plans import Plan
from p4vs._drops.causes import MOST_DEPARTED, Causes
from p4vs._recent import forget_recent
from p4vs._rules.rule import Rule
from p4vs._translation.drops import Dropped, Why
from p4vs._translation.translator import Translation
from p4vs._wire.instructions import read_instructions
from p4vs._wire.messages import message
from p4vs._wire.versions import V13, V14
from tests.openflow.idle_switch import idle_agent, serving
from tests.openflow.support import Client, flow_mod, until


def test_of_rules_that_have_gone_only_the_heaviest_causes_stay():
    causes, rules = Causes(), [Rule(0, priority, 0, 0, ()) for priority in range(200)]
    for rule in rules:
        causes.credit(0, Dropped(Why.RULE, 0), [(0, rule)], rule.priority + 1)
    causes.forget_departed(lambda rule: rule.priority < 3)
    assert [cause.rule for cause in causes.packets] == rules[:3] + rules[-MOST_DEPARTED:]


def test_megaflows_that_come_and_go_keep_to_a_few_slots_and_never_share_an_id():
    megaflows, ids, actions = Megaflows(1 << 18), set(), SimpleNamespace(key=Plan(()))
    for _ in range(3 * RESTING_IDS):
        ids.add((megaflow := megaflows.add(0, Translation(1, (), (), None), actions, 0)).id)
        megaflows.remove(megaflow)
        megaflows.free([megaflows.retired.pop()])
    assert len(ids) == 3 * RESTING_IDS and len({each % megaflows.slots for each in ids}) == RESTING_IDS + 1


def test_decoded_actions_are_shared_until_they_are_forgotten():
    goto_table = bytes.fromhex("0001000805000000")
    first = read_instructions(goto_table, V13)
    assert read_instructions(goto_table, V13) is first
    forget_recent()
    assert read_instructions(goto_table, V13) is not first


def test_a_closed_connection_and_its_open_bundle_go_without_the_collector(tmp_path):
    agent, addition = idle_agent(), message(V14, "bundle_add", struct.pack("!I2xH", 1, 0) + flow_mod(V14))
    gc.disable()
    try:
        with serving(agent, f"punix:{tmp_path}/socket"):
            with Client(tmp_path / "socket", V14) as client:
                assert client.errors(addition) == [] and agent.sessions[0].bundles[1].steps
                held = weakref.ref(agent.sessions[0]), weakref.ref(agent.sessions[0].peer)
            assert until(lambda: not any(each() for each in held))
    finally:
        gc.enable()

"""A port's budget of connections, and who pays at a full table."""

from p4vs._cache.by_port import set_budgets
from p4vs._tenants.budgets import parse_setting
from tests.conntrack.support import SHOW, V4, both_versions, tracking, udp

COMMITTING = SHOW + both_versions("{ip},actions=ct(commit,table=9)")


def opening(port, count):
    return [(port, udp(V4.client, V4.server, 1000 * port + n)) for n in range(count)]


def answers(port, count):
    return [(3 - port, udp(V4.server, V4.client, 53, 1000 * port + n)) for n in range(count)]


def connections(tracker):
    usages = tracker.switch.statistics()["by_port"]
    return usages[1]["connections"], usages[2]["connections"]


def test_a_port_at_its_budget_is_refused_alone_until_its_connections_end():
    with tracking(COMMITTING) as tracker:
        cache, table = tracker.switch.cache, tracker.switch.player.controller.connections
        setting = parse_setting("port=2,connections=5")
        set_budgets(cache, table, cache.admission.budgets.changed([setting], cache.translator.pipeline))
        assert len(tracker.send(*opening(2, 8), *opening(1, 8))) == 13
        assert connections(tracker) == (8, 5)
        assert tracker.switch.statistics()["drops_by_port"] == {2: {"ct_port_full": 3}}
        assert tracker.drops() == {"ct_port_full": 3}
        assert len(tracker.send(*opening(2, 8)[3:], second=100)) == 5
        set_budgets(cache, table, cache.admission.budgets.without([2]))
        assert len(tracker.send(*opening(2, 8), second=100)) == 8


def test_at_a_full_table_the_port_with_the_most_gives_up_those_that_had_no_answer():
    with tracking(COMMITTING) as tracker:
        tracker.call("dpctl/ct-set-maxconns", "20")
        assert len(tracker.send(*opening(2, 25), *answers(2, 14))) == 34
        assert len(tracker.send(*opening(1, 4), *opening(2, 25)[20:], second=1)) == 4
        assert connections(tracker) == (4, 16)
        assert len(tracker.send(*opening(1, 10)[4:], second=2)) == 2
        assert tracker.states(*answers(2, 14), second=3) == ["est|rpl"] * 14

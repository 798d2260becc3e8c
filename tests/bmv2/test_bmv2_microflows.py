"""The controller fills bmv2's microflow table from samples, and no microflow outlives what it remembers."""

import copy

from finsy.proto import p4r

from p4vs._cache.cache import CacheSettings
from p4vs._p4runtime.program import builtin_program
from p4vs_bmv2.sampling import with_sampling
from tests.bmv2.support import bench, eventually, needs_bmv2, translator, udp

TWO_RULES = "udp,tp_dst=1,actions=2\nudp,tp_dst=2,actions=2\n"


def microflow_hits(switch):
    return switch.controller.statistics()["microflow_hits"]


def warm(switch, frames, second=0):
    """Sends the frames until every one of them hits a microflow."""

    def all_hit():
        before = microflow_hits(switch)
        switch.send([(1, frame) for frame in frames] * 30, second)
        return microflow_hits(switch) - before == 30 * len(frames)

    assert eventually(all_hit)


def table_sizes(switch):
    messages = switch.controller.messages
    return len(switch.entries(messages.microflows)), len(switch.entries(messages.live_flows))


@needs_bmv2
def test_microflow_hits_keep_a_megaflow_alive_and_eviction_retires_them():
    with bench(TWO_RULES, settings=CacheSettings(idle_seconds=2)) as switch:
        warm(switch, [udp(1, 1), udp(2, 1), udp(1, 2)])
        assert table_sizes(switch) == (3, 2)
        for second in range(1, 7):
            switch.ports_of(udp(1, 1), second)
        assert (switch.cache.counts.upcalls, table_sizes(switch)) == (2, (2, 1))
        assert switch.ports_of(udp(1, 2), 7) == [2]
        assert switch.cache.counts.upcalls == 3
        warm(switch, [udp(1, 2)], 7)


@needs_bmv2
def test_each_kind_of_repair_reaches_the_microflows():
    first, second = udp(1, 1), udp(1, 2)
    with bench(TWO_RULES) as switch:
        warm(switch, [first, second])

        def ports_under(rules):
            switch.cache.change_rules(translator(rules))
            before = microflow_hits(switch)
            return switch.ports_of(first), switch.ports_of(second), microflow_hits(switch) - before

        # Their shared action list is rewritten; then one moves to another; then both are too wide.
        assert ports_under(TWO_RULES.replace("actions=2", "actions=3")) == ([3], [3], 2)
        assert ports_under("udp,tp_dst=1,actions=4\nudp,tp_dst=2,actions=3\n") == ([4], [3], 2)
        assert ports_under("udp,tp_src=1,actions=2\n") == ([2], [2], 0)


@needs_bmv2
def test_a_sample_that_comes_after_its_megaflow_went_installs_nothing():
    with bench(TWO_RULES) as switch:
        held = []
        switch.controller.client.on_digest = held.append
        assert eventually(lambda: switch.send([(1, udp(1, 1))] * 50) and held)
        switch.cache.change_rules(translator("udp,tp_src=1,actions=3\n"))
        assert switch.ports_of(udp(1, 1)) == [3]
        switch.cache.microflows.take_samples(held[0])
        assert table_sizes(switch) == (0, 0)


@needs_bmv2
def test_a_full_table_makes_room_for_new_flows():
    program = copy.deepcopy(builtin_program("bmv2"))
    next(table for table in program.p4info.tables if table.preamble.name == "microflow").size = 4
    with bench(TWO_RULES, program=program) as switch:
        old = [udp(number, 1) for number in range(4)]
        warm(switch, old)
        warm(switch, [udp(number, 2) for number in range(4)])
        assert table_sizes(switch) == (4, 1)
        warm(switch, old)  # bmv2 reports a flow again only if its last report was acknowledged
        assert table_sizes(switch) == (4, 1)
        assert switch.cache.counts.upcalls == 2


@needs_bmv2
def test_a_microflow_that_another_client_deleted_is_retired_all_the_same():
    with bench(TWO_RULES) as switch:
        warm(switch, [udp(1, 1)])
        (entry,) = switch.entries(switch.controller.messages.microflows)
        assert not switch.controller.client.write(p4r.Update.DELETE, [p4r.Entity(table_entry=entry)])
        switch.cache.change_rules(translator("udp,tp_src=1,actions=3\n"))
        assert table_sizes(switch) == (0, 0)


def test_sampling_is_added_once_and_changes_no_table():
    plain = builtin_program("bmv2")
    sampled = with_sampling(plain)
    assert (len(plain.p4info.digests), len(sampled.p4info.digests)) == (0, 1)
    assert sampled.p4info.tables == plain.p4info.tables
    assert with_sampling(sampled) == sampled

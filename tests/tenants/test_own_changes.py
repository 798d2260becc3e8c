"""A change to one port's rules leaves another's entries as they are, in the target too."""

from math import inf

import pytest

from p4vs._flow.slots import IN_PORT
from tests.revalidation.test_any_order import Client
from tests.support.flow_mods import BARRIER, bundle, flow_mod
from tests.support.switch import switch_with, translator_for, udp, uncached

BY_PORT, BY_REGISTER = "in_port={}", "reg0={}"
TRAFFIC = [(port, udp(host, source_port=host)) for port in (1, 2) for host in range(1, 31)]


def rules_of(tenant):
    hosts = [f"table=1,priority=50,{tenant},ip,nw_dst=10.0.0.{host},actions=3" for host in range(1, 21)]
    return [*hosts, f"table=1,priority=50,{tenant},udp6,tp_dst=99,actions=4", f"table=1,priority=1,{tenant},actions=4"]


def pipeline(tenant):
    entry = [f"in_port={port},actions=load:{port}->reg0,goto_table:1" for port in (1, 2)]
    return [*entry, *rules_of(tenant.format(1)), *rules_of(tenant.format(2))]


def changes(tenant):
    """The last lifts a subtable that both ports use above another, so that ties could fall another way."""
    yield [f"table=1,priority=50,{tenant},ip,nw_dst=10.0.0.25,actions=4"]
    yield [f"table=1,priority=50,{tenant},ip,nw_dst=10.0.0.{host},actions=4" for host in range(26, 226)]
    yield [
        f"table=1,priority=45,{tenant},udp,nw_src=11.0.0.0/{length},tp_src={bit}/{bit},actions=4"
        for length in range(8, 33)
        for bit in (1, 2, 4)
    ]
    yield [f"table=1,priority=60,{tenant},udp,tp_dst=53,actions=3,4"]


def entries_of(cache, port):
    return {
        (each, each.id, each.actions.id) for each in cache.megaflows.by_id.values() if IN_PORT.get(each.flow) == port
    }


@pytest.mark.parametrize("tenant", [BY_PORT, BY_REGISTER])
@pytest.mark.parametrize(("compile_budget", "by_reload"), [(0, False), (0, True), (5000, False), (5000, True)])
def test_a_ports_change_touches_no_entry_of_another(tenant, compile_budget, by_reload):
    rules = pipeline(tenant)
    with switch_with(translator_for("\n".join(rules)), compile_budget=compile_budget) as switch:
        cache, client = switch.cache, Client(switch)
        switch.forward(TRAFFIC)
        entries, upcalls = entries_of(cache, 2), switch.statistics()["by_port"][2]["upcalls"]
        assert len(entries) > 20
        for added in changes(tenant.format(1)):
            rules += added
            own, before = len(entries_of(cache, 1)), cache.counts.revalidated
            if by_reload:
                cache.change_rules(translator_for("\n".join(rules)))
            else:
                assert client.ask(*bundle(*(flow_mod("add", rule) for rule in added)), BARRIER)
            assert cache.counts.revalidated - before <= own
            while cache.ahead.next_due() < inf:
                cache.ahead.work()
            assert switch.forward(TRAFFIC) == uncached(cache.translator, TRAFFIC)
            assert entries_of(cache, 2) == entries
        assert switch.statistics()["by_port"][2]["upcalls"] == upcalls and client.faults() == []

"""What the real switch has in its cache before a packet asks for it."""

from math import inf

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from p4vs._cache.audit import audit
from tests.support.switch import switch_with, translator_for, udp, uncached

HOSTS = "".join(f"ip,nw_dst=10.0.0.{host},actions=goto_table:1\n" for host in range(1, 41))
TO_HOSTS = [(1, udp(host, source_port=host)) for host in range(1, 51)]
FIREWALLS = """
ip,actions=ct(zone=1,table=1)
table=1,ip,ct_state=+trk+new,actions=ct(commit,zone=2,table=2)
table=2,ip,ct_state=+trk+new,actions=2
"""


def faults(cache):
    found = []
    list(audit(cache, found))
    return found


def test_a_changed_action_is_repaired_in_place():
    with switch_with(translator_for(HOSTS + "table=1,actions=2"), compile_budget=1000) as switch:
        assert len(switch.forward(TO_HOSTS)[2]) == 40
        switch.cache.change_rules(translator_for(HOSTS + "table=1,actions=3"))
        assert len(switch.forward(TO_HOSTS, second=60)[3]) == 40
        assert (switch.statistics()["upcalls"], faults(switch.cache)) == (0, [])


def test_packets_are_right_at_every_step_of_compiling_again():
    rules = HOSTS + "table=1,priority=1,actions=2\n"
    with switch_with(translator_for(rules), compile_budget=1000, flow_limit=2000) as switch:
        cache, steps = switch.cache, 0
        cache.change_rules(translator_for(rules + "table=1,udp,tp_src=4/4,actions=3\nip,nw_dst=10.0.0.45,actions=4"))
        cache.flow_limit = 0  # so that no learned megaflow hides a compiled entry
        while cache.ahead.next_due() < inf:
            assert switch.forward(TO_HOSTS) == uncached(cache.translator, TO_HOSTS)
            cache.ahead.work()
            steps += 1
        upcalls = switch.statistics()["upcalls"]
        assert switch.forward(TO_HOSTS) == uncached(cache.translator, TO_HOSTS)
        assert steps > 3 and switch.statistics()["upcalls"] == upcalls > 0 and faults(cache) == []


def test_entries_that_copy_to_one_register_twice_pass_the_audit():
    rules = """
    ip,actions=move:nw_dst->reg0,resubmit(,1),move:nw_src->reg0,resubmit(,2)
    table=1,reg0=0x0a000001,actions=2
    table=2,reg0=0x0a000063,actions=3
    """
    with switch_with(translator_for(rules), compile_budget=1000) as switch:
        assert switch.forward([(1, udp(1)), (1, udp(2))]) == {2: [udp(1)], 3: [udp(1), udp(2)]}
        assert (switch.statistics()["upcalls"], faults(switch.cache)) == (0, [])


def test_what_is_past_the_budget_is_learned():
    with switch_with(translator_for(HOSTS + "table=1,actions=2"), compile_budget=50) as switch:
        traffic = [(port, udp(7)) for port in (1, 3, 4)]
        assert switch.forward(traffic) == {2: [udp(7)] * 3}
        assert (switch.statistics()["compiled"], switch.statistics()["upcalls"]) == (41, 2)


def test_one_upcall_serves_for_all_the_passes_of_a_packet():
    with switch_with(translator_for(FIREWALLS)) as switch:
        frame = bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / IP(src="10.0.0.1") / UDP())
        assert switch.forward([(1, frame)]) == {2: [frame]}
        assert (switch.statistics()["upcalls"], switch.statistics()["installed"]) == (1, 3)

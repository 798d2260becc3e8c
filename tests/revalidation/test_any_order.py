"""Flow mods, packets and sweeps in any order on the real datapath, against the linear interpreter."""

import os
from collections import Counter
from dataclasses import replace
from math import inf
from random import Random
from types import SimpleNamespace

import pytest

from p4vs._cache.audit import audit
from p4vs._cache.datapath import DELETE, INSERT
from p4vs._flow.frame import extract
from p4vs._flow.slots import bits_of
from p4vs._openflow.agent import Agent
from p4vs._openflow.monitors import Monitors
from p4vs._openflow.requests import answer
from p4vs._openflow.session import Session
from p4vs._openflow.switch import Switch
from p4vs._rules.load import parse_pipeline
from p4vs._translation.translator import Translator
from p4vs._wire.flows import read_flow_mod
from p4vs._wire.messages import ERROR, parse
from p4vs._wire.versions import V15
from tests.support.flow_mods import BARRIER, bundle, flow_mod
from tests.support.linear import interpret, sent_by
from tests.support.random_pipelines import PORTS_TEXT, random_rules, random_traffic
from tests.support.switch import switch_with, translator_for, udp, uncached

HOSTS = "".join(f"ip,nw_dst=10.0.0.{host},actions=goto_table:1\n" for host in range(1, 201))
TO_HOSTS = [(1, udp(host)) for host in range(1, 201)]


class Client:
    """Talks to the switch's OpenFlow side with no socket between."""

    def __init__(self, switch):
        self.cache, self.name, self.is_behind = switch.cache, "test", False
        ports = SimpleNamespace(states=dict)
        self.side = Switch(self.cache, ports, None, lambda: self.cache.now, lambda: self.side.settled(), 1, 1)
        self._agent, self._session = Agent(self.side), Session(self, V15, False, 0, Monitors(self))

    def ask(self, *requests):
        """Whether all were accepted."""
        replies = [item for raw in requests for item in answer(self._agent, self._session, raw) if item]
        return all(reply[1] != ERROR for reply in replies)

    def counts(self):
        list(self.side.counted())
        return {rule.identity: (life.packets, life.bytes) for rule, life in self.cache.translator.memory.lives.items()}

    def faults(self):
        faults = []
        list(audit(self.cache, faults))
        return faults


class Model:
    """The rules in a plain dict, and the packets and bytes that each should have."""

    def __init__(self):
        self.rules, self.packets, self.bytes = {}, Counter(), Counter()

    def apply(self, raw):
        command, new, _, _ = read_flow_mod(parse(raw, V15), False)
        chosen = [new.identity] if command.endswith("strict") or command == "add" else list(self._within(new))
        for identity in chosen:
            if command == "add" or (command.startswith("modify") and identity in self.rules):
                self.rules[identity] = replace(self.rules.get(identity, new), actions=new.actions)
            else:
                self.rules.pop(identity, None)
            if identity not in self.rules or "reset_counts" in new.flags:
                del self.packets[identity], self.bytes[identity]

    def _within(self, match):
        for table, priority, value, mask in self.rules:
            if (table, mask & match.mask, value & match.mask) == (match.table, match.mask, match.value):
                yield table, priority, value, mask

    def forward(self, traffic):
        pipeline = replace(parse_pipeline("", PORTS_TEXT), rules=list(self.rules.values()))
        translator = Translator(pipeline)
        for port, frame in traffic:
            flow = extract(frame, port)
            outcome = interpret(pipeline, flow)
            assert outcome.sent == sent_by(translator.translate(flow).replicas, flow)  # so `uncached` speaks for it
            for identity in (rule.identity for _, rule in outcome.visits if rule):
                self.packets[identity] += 1
                self.bytes[identity] += len(frame)
        return uncached(translator, traffic)

    def counts(self):
        return {identity: (self.packets[identity], self.bytes[identity]) for identity in self.rules}


def random_change(rng, model, pool):
    """Every rule has a priority of its own, since OpenFlow leaves ties open."""
    fresh, command = rng.choice(pool), rng.choice(("add",) * 4 + ("modify", "modify_strict", "delete", "delete_strict"))
    same_match = [rule for rule in pool if (rule.table, rule.mask) == (fresh.table, fresh.mask)]
    held = model.rules.get(fresh.identity)
    return flow_mod(
        command, replace(fresh, actions=rng.choice(same_match).actions) if held else fresh, rng.random() < 0.2
    )


@pytest.mark.parametrize("compile_budget", [0, 400])
@pytest.mark.parametrize("seed", range(int(os.environ.get("P4VS_ANY_ORDER_SEEDS", "4"))))
def test_after_every_barrier_outputs_and_counters_are_exact(seed, compile_budget):
    rng, model, second = Random(seed), Model(), 0
    rules = parse_pipeline(random_rules(rng, count=45), PORTS_TEXT).rules
    pool = [replace(rule, priority=priority) for priority, rule in enumerate(rng.sample(rules, len(rules)), 1)]
    traffic = random_traffic(rng, 120)
    with switch_with(translator_for(""), idle_seconds=3, compile_budget=compile_budget) as switch:
        client = Client(switch)
        for round_number in range(25):
            for _ in range(rng.randrange(1, 4) if round_number else 40):
                changes = [random_change(rng, model, pool) for _ in range(rng.choice((1, 1, 3)))]
                if client.ask(*(changes if len(changes) == 1 else bundle(*changes))):
                    for change in changes:
                        model.apply(change)
                if rng.random() < 0.3:
                    switch.cache.work()
            assert client.ask(BARRIER)
            for _ in range(rng.choice((0, 3, 12, 200))):  # so that packets and changes meet a swap at any stage
                if switch.cache.ahead.next_due() < inf:
                    switch.cache.ahead.work()
            second += rng.choice((0, 0, 1, 4))
            some = rng.sample(traffic, 50)
            assert switch.forward(some, second) == model.forward(some)
            if rng.random() < 0.5:  # or the counts are left in the datapath, across the next changes
                assert client.counts() == model.counts()
                assert client.faults() == []
        statistics = switch.statistics()
    assert statistics["revalidated"] and statistics["evicted"] and statistics["megaflow_hits"]
    assert bool(statistics["compiled"]) == bool(compile_budget)


def test_one_translation_repairs_all_the_hosts_of_a_shared_table(monkeypatch):
    with switch_with(translator_for(HOSTS + "table=1,actions=2")) as switch:
        client, translated = Client(switch), []
        switch.forward(TO_HOSTS)
        translate = switch.cache.translator.translate
        monkeypatch.setattr(
            switch.cache.translator, "translate", lambda flow: translated.append(flow) or translate(flow)
        )
        assert client.ask(flow_mod("add", "table=1,actions=3"), BARRIER)
        assert len(translated) == 1
        assert set(switch.forward(TO_HOSTS)) == {3} and switch.statistics()["upcalls"] == 200
        assert Counter(packets for packets, _ in client.counts().values()) == {2: 200, 400: 1}


def test_hosts_that_the_new_actions_tell_apart_are_repaired_each_by_itself():
    with switch_with(translator_for(HOSTS + "table=1,ip,actions=2")) as switch:
        client = Client(switch)
        switch.forward(TO_HOSTS)
        assert client.ask(flow_mod("add", "table=1,ip,actions=output:ip_dst[0..1]"), BARRIER)
        assert switch.forward(TO_HOSTS) == uncached(switch.cache.translator, TO_HOSTS)
        assert set(switch.sent) == {2, 3} and switch.statistics()["upcalls"] == 200


def test_packets_are_served_while_a_change_is_under_way():
    with switch_with(translator_for(HOSTS + "table=1,priority=1,actions=2")) as switch:
        client = Client(switch)
        switch.forward(TO_HOSTS)
        assert client.ask(flow_mod("add", "table=1,priority=2,actions=3")) and not switch.cache.is_settled
        assert switch.forward([(4, udp(1))]) == {3: [udp(1)]}
        assert client.ask(BARRIER) and set(switch.forward(TO_HOSTS)) == {3}
        by_priority = {key[1]: packets for key, (packets, _) in client.counts().items() if key[0] == 1}
        assert by_priority == {1: 200, 2: 201}


def test_the_audit_finds_what_is_stale_too_wide_lost_or_foreign():
    with switch_with(
        translator_for("ip,nw_dst=10.0.0.1,actions=2\nip,nw_dst=10.0.0.2,actions=3\npriority=0,actions=4")
    ) as switch:
        client, cache = Client(switch), switch.cache
        switch.forward([(1, udp(1)), (1, udp(2)), (1, udp(200))])
        assert client.faults() == []
        cache.translator = translator_for(
            "ip,nw_dst=10.0.0.1,actions=4\nip,nw_dst=10.0.0.201,actions=3\npriority=0,actions=4"
        )
        complaints = sorted(fault.rpartition(": ")[2] for fault in client.faults())
        assert complaints == ["too wide", "wrong actions, which should be 4", "wrong actions, which should be 4"]
        lost = cache.entities(cache.megaflows)[0]
        foreign = cache.messages.megaflow(extract(udp(), 4), bits_of("in_port"), 1, 999, 1)
        assert not switch.client.write(DELETE, [lost]) | switch.client.write(INSERT, [foreign])
        assert {"not written by this controller", "not in the target as it was written"} < {
            each.rpartition(": ")[2] for each in client.faults()
        }


def test_the_flow_limit_follows_the_cost_of_a_sweep():
    with switch_with(translator_for("")) as switch:
        sweeper, limits = switch.cache.sweeper, []
        sweeper.checked = 2000
        for seconds in (0.1, 0.002):
            for _ in range(200):
                sweeper.adapt_flow_limit(seconds)
            limits.append(switch.cache.flow_limit)
        assert limits == [pytest.approx(20_000, abs=5), 200_000]

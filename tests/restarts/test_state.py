"""What a state folder keeps, what it refuses, and what a kill or a full disk does to it."""

import os
import resource
import shutil
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from fuzz import state as fuzzer
from p4vs._errors import P4vsError
from p4vs._rules import actions
from p4vs._rules.load import parse_pipeline
from p4vs._rules.printing import format_group, format_meter, format_rules
from p4vs._state import keeper
from p4vs._tenants.budgets import Budgets, parse_setting
from tests.oracle.generator.pipelines import random_case
from tests.restarts.kept import kept
from tests.support.flow_mods import BARRIER, bundle, flow_mod
from tests.support.switch import udp
from tests.syntax.spellings import Spellings

FORMAT_1 = Path(__file__).parent / "format-1"
TABLE_FULL, BUNDLE_FAILED = "00050001", "0011000d"
LEARNING = "priority=1,actions=learn(table=1,hard_timeout=60,{}NXM_OF_ETH_DST[]=NXM_OF_ETH_SRC[],output:in_port),normal"


def host(number, more=""):
    return f"table=0,{more}priority=5,ip,nw_dst=10.0.0.{number} actions=output:2"


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in folder.iterdir()}


def refusal(folder):
    before = contents(folder)
    with pytest.raises(P4vsError) as refused, kept(folder):
        pass
    assert contents(folder) == before
    return str(refused.value)


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_any_pipeline_comes_back_exactly_with_no_rules_given(tmp_path):
    spellings, spelled = Spellings(Random(1)), []
    for priority in range(1500):
        with suppress(P4vsError):
            spelled += parse_pipeline(spellings.rule(priority)).rules
    pipelines = [replace(parse_pipeline(""), rules=spelled), *(random_case(seed).pipeline() for seed in range(12))]
    for number, pipeline in enumerate(pipelines):
        exact = [(rule.identity, rule.actions, rule.cookie, rule.flags) for rule in pipeline.rules]
        with kept(tmp_path / str(number), pipeline) as switch:
            before = switch.everything
        with kept(tmp_path / str(number), ports=None) as switch:
            rules = switch.cache.translator.memory.lives
            assert switch.everything == before
            assert [(rule.identity, rule.actions, rule.cookie, rule.flags) for rule in rules] == exact
    assert len(spelled) > 500


def test_a_kill_at_any_byte_loses_nothing_acknowledged_and_splits_no_bundle(tmp_path):
    file = tmp_path / "a/state"
    with kept(file.parent, host(1)) as switch:
        assert not switch.errors(flow_mod("add", host(2)), BARRIER)
        acknowledged, states = file.read_bytes(), [switch.rules]
        for requests in ([flow_mod("delete_strict", host(1))], bundle(*(flow_mod("add", host(n)) for n in (3, 4)))):
            assert not switch.errors(*requests)
            states.append(switch.rules)
    rest, seen = file.read_bytes()[len(acknowledged) :], []
    for length in range(len(rest) + 1):
        file.write_bytes(acknowledged + rest[:length])
        (file.parent / "state.new").write_bytes(acknowledged[:length])
        with kept(file.parent, host(1)) as switch:
            seen.append(states.index(switch.rules))
            assert not switch.errors(flow_mod("add", host(9)))
        with kept(file.parent, host(1)) as switch:
            assert switch.rules == [*states[seen[-1]], host(9)]
    assert seen == sorted(seen) and set(seen) == {0, 1, 2}


def test_a_barrier_and_a_bundle_wait_for_the_disk(tmp_path, monkeypatch):
    with kept(tmp_path) as switch:
        synced = []
        monkeypatch.setattr(os, "fdatasync", lambda file: synced.append(os.fstat(file).st_size))
        for requests in ([flow_mod("add", host(1)), BARRIER], bundle(flow_mod("add", host(2)))):
            assert not switch.errors(*requests) and synced.pop() == (tmp_path / "state").stat().st_size
        assert not switch.errors(BARRIER) and not synced


def test_every_damaged_byte_and_every_cut_is_refused_and_left_as_it_is(tmp_path):
    with kept(tmp_path, host(1)) as switch:
        assert not switch.errors(flow_mod("add", host(2)), BARRIER)
    file = tmp_path / "state"
    whole = file.read_bytes()
    for at in range(len(whole)):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.write_bytes(data)
            assert refusal(tmp_path).startswith(f"{file} is damaged: ")
    file.write_bytes(whole.replace(b"format 1", b"format 2"))
    assert "has format 2, from a newer p4vs" in refusal(tmp_path)
    file.write_bytes(whole.replace(b"\n", b"\r\n"))
    assert "converts line ends" in refusal(tmp_path)


def test_a_full_disk_refuses_changes_and_loses_none(tmp_path):
    with kept(tmp_path, LEARNING.format("")) as switch:
        with files_limited_to(2000):
            outcomes = [switch.errors(flow_mod("add", host(n)), BARRIER) for n in range(50)]
            assert switch.errors(*bundle(flow_mod("add", host(98)), flow_mod("add", host(99)))) == [
                TABLE_FULL,
                BUNDLE_FAILED,
            ]
            accepted = outcomes.count([])
            assert 5 < accepted < 50 and outcomes[accepted:] == [[TABLE_FULL]] * (50 - accepted)
            assert len(switch.rules) == accepted + 1
            with pytest.raises(P4vsError, match="File too large"):
                switch.reload("\n".join(map(host, range(99))))
            switch.receive(1, udp(200))
            switch.keeper.tend(time.monotonic(), dict)
        shutil.copytree(tmp_path, full := tmp_path.with_name(f"{tmp_path.name}-full"))
        assert not switch.errors(flow_mod("add", host(60)), BARRIER)  # and with it goes what was learned meanwhile
        before = switch.everything
    with kept(tmp_path, LEARNING.format("")) as switch:
        assert switch.everything == before and len(switch.rules) == accepted + 3
    with files_limited_to(0), kept(full, LEARNING.format("")) as switch:
        assert len(switch.rules) == accepted + 1


def test_churn_does_not_grow_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "_LEAST_TO_COMPACT", 1000)
    with kept(tmp_path, host(1)) as switch:
        for second in range(100):
            assert not switch.errors(flow_mod("add", host(2, f"cookie={second},")))
            switch.keeper.tend(second + 1, dict)
        before = switch.everything
    assert (tmp_path / "state").stat().st_size < 1200
    with kept(tmp_path, host(1)) as switch:
        assert switch.everything == before


def test_an_edit_of_the_rules_wins_where_it_touches_and_nowhere_else(tmp_path):
    def to_port_3(rule):
        return rule.replace("output:2", "output:3")

    with kept(tmp_path, "\n".join(map(host, (1, 2, 3, 4, 5)))) as switch:
        changes = [flow_mod("add", to_port_3(host(n))) for n in (1, 2, 6)] + [flow_mod("delete_strict", host(3))]
        assert not switch.errors(*changes)
    edited = [host(1), host(2, "cookie=0x7,"), host(3), host(4), host(7)]
    with kept(tmp_path, "\n".join(edited)) as switch:
        wanted = [to_port_3(host(1)), host(2, "cookie=0x7,"), host(4), to_port_3(host(6)), host(7)]
        assert switch.rules == rules_of(wanted)
    with kept(tmp_path) as switch:
        assert switch.rules == rules_of(wanted)
        switch.reload("\n".join(edited))
    with kept(tmp_path) as switch:
        assert switch.rules == rules_of(edited)


def rules_of(lines):
    return sorted(format_rules(parse_pipeline("\n".join(lines)).rules))


def test_what_was_learned_is_kept_until_its_rule_or_its_port_changes(tmp_path):
    rules = LEARNING.format("delete_learned,")
    with kept(tmp_path, rules) as switch:
        switch.receive(1, udp())
        switch.reload(rules)
        switch.keeper.tend(time.monotonic(), dict)
        before = switch.everything
    with kept(tmp_path, rules) as switch:
        assert switch.everything == before and len(switch.rules) == 2 and switch.cache.translator.memory.macs.ports
    for _ in range(2):
        with kept(tmp_path, "actions=normal", "1 p1 dummy tag=7") as switch:
            assert len(switch.rules) == 1 and not switch.cache.translator.memory.macs.ports


def test_changed_budgets_are_kept_unless_their_option_was_edited(tmp_path):
    def budgets(*texts):
        return Budgets().changed(map(parse_setting, texts), parse_pipeline("actions=1,2,3"))

    def restart(*options, then=None):
        with kept(tmp_path) as switch:
            restored = switch.keeper.restored_budgets(budgets(*options))
            switch.keeper.save_budgets(then or restored)
            switch.reload(host(1))
        return [tuple(restored.of(port)) for port in (1, 2, 3)]

    options = "port=1,masks=5,megaflows=6", "port=2,masks=7"
    restart(*options, then=budgets("connections=9", "port=1,masks=50,megaflows=60"))
    assert restart(*options) == [(60, 50, 9), (0, 1024, 9), (0, 1024, 9)]
    assert restart("port=1,masks=4,megaflows=6", "port=2,masks=8") == [(60, 4, 9), (0, 8, 9), (0, 1024, 9)]
    assert restart(*options, then=budgets(*options)) == [(60, 5, 9), (0, 7, 9), (0, 1024, 9)]
    assert restart() == [(0, 1024, 0)] * 3


def test_a_hard_timeout_runs_on_while_nothing_runs(tmp_path, monkeypatch):
    rules, now = host(1, "hard_timeout=50,"), time.time()
    with kept(tmp_path, rules) as switch:
        assert not switch.errors(*(flow_mod("add", host(n, f"hard_timeout={n},idle_timeout=9,")) for n in (20, 100)))
    for later, left in ((30, [20, 70]), (60, [40]), (0, [100])):
        monkeypatch.setattr(time, "time", lambda later=later: now + later)
        start = time.monotonic()
        with kept(tmp_path, rules) as switch:
            lives = switch.cache.translator.memory.lives.values()
            assert sorted(life.modified + life.hard - start for life in lives) == pytest.approx(left, abs=8)
            switch.keeper.tend(start, dict)


def test_the_folder_is_private_and_has_one_writer(tmp_path):
    (folder := tmp_path / "state").mkdir(0o755)
    with kept(folder):
        assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]
        assert "another controller keeps its state" in refusal(folder)
    (folder / "notes").touch()
    folder.chmod(0o755)
    assert "holds other files" in refusal(folder)


def test_format_1_is_still_read(tmp_path):
    shutil.copy(FORMAT_1 / "state", tmp_path)
    with kept(tmp_path, ports=None) as switch:
        translator, pipeline = switch.cache.translator, switch.cache.translator.pipeline
        lines = [
            *switch.rules,
            *map(format_group, pipeline.groups.values()),
            *map(format_meter, pipeline.meters.values()),
        ]
        assert lines == (FORMAT_1 / "expected.txt").read_text().splitlines()
        assert (translator.memory.learned_count, [*translator.memory.macs.ports.values()]) == (1, [1])
        assert (translator.settings.fragments, translator.not_sending, [*pipeline.tunnels]) == ("drop", {2}, [9])
        assert (pipeline.tlv_map, pipeline.table_names) == ({0: (0x102, 0x80, 4)}, {5: "every"})
        assert [*map(str, switch.keeper.neighbours)] == ["192.0.2.2"]
        used = {type(action) for rule in translator.memory.lives for action in actions.walk(rule.actions)}
    assert len(used) >= 44, "it has each action of format 1, so that renaming one is noticed"


def test_damaged_records():
    rng = Random(1)
    for _ in range(3000):
        data, other = bytearray(rng.choice(fuzzer.SEEDS[1:])), rng.choice(fuzzer.SEEDS[1:])
        at, start = rng.randrange(len(data)), rng.randrange(len(other))
        data[at : at + rng.randrange(4)] = rng.choice((other[start : start + 4], rng.choice(fuzzer.WORDS).encode()))
        fuzzer.check(bytes(data))

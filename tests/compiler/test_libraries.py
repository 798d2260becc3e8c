"""Extern functions that C implements."""

import pytest

from p4vs._errors import P4vsError
from p4vs._p4runtime.libraries import ask_library
from p4vs._p4runtime.program import load_program
from p4vs_compiler.errors import CompileError
from p4vs_compiler.externs import declared_externs, libraries_in, libraries_of
from p4vs_dpdk.build import build
from tests.compiler.harness import HERE, committed
from tests.compiler.journeys import SECOND, Way, each_target, journey, order, stamp


@each_target
@pytest.mark.parametrize("lockstep", [True, False])
def test_arguments_and_results_cross_pauses(target, lockstep):
    frames = [order(Way.MIX, n, 4000 + n) + bytes(n) for n in range(100)]
    with journey(target, lockstep=lockstep) as datapath:
        sent = datapath.answers(1, frames)
    assert sent == [frames[n][:6] + stamp(n % 2, (4006 + 2 * n) % 4096, 4000 + n, 0, 0) + bytes(n) for n in range(100)]


@each_target
def test_kept_packets_come_back_in_order_with_their_metadata(target):
    parked = [order(Way.PARK, count) + b"car" for count in (3, 1, 2)]
    returned = [order(Way.PARK, count, count) + b"car" for count in (3, 1, 2)]
    with journey(target) as datapath:
        assert datapath.answers(1, [*parked, order(Way.UNPARK)]) == [order(Way.UNPARK), *returned]
        assert datapath.answers(1, [*parked, order(0)]) == [order(0)]
        assert datapath.answers(1, [order(0)], SECOND) == [order(0)]
        assert datapath.answers(1, [order(0)], 2 * SECOND) == [*returned, order(0)]


@each_target
def test_commands_the_limit_and_reset(target):
    with journey(target) as datapath:
        assert not datapath.exchange([(1, order(Way.PARK, 1))] * 5000)
        assert ask_library(datapath.client, "parking", b"cars:") == b"cars: 4096 of 1"
        datapath.reset()
        assert ask_library(datapath.client, "parking", b"") == b" 0 of 1"
        with pytest.raises(P4vsError):
            ask_library(datapath.client, "garage", b"")


def test_bmv2_gets_its_own_variant():
    programs = (load_program(HERE / "journey/journey.p4", target) for target in ("dpdk", "t4p4s", "bmv2"))
    assert [libraries_of(program.device_config) for program in programs] == [["parking"], ["parking"], []]


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.delenv("P4VS_LIBRARIES", raising=False)
    with pytest.raises(P4vsError, match=r"parking/parking\.h to P4VS_LIBRARIES"):
        build(committed("journey"))


@pytest.mark.parametrize(
    "declaration",
    ['("a") extern bit<8> f(in bit<8> x);', '("a") extern void f(bit<8> x);', '("../a") extern void f();'],
)
def test_a_declaration_that_c_cannot_have(declaration):
    with pytest.raises(CompileError, match="must read @p4vs_library"):
        declared_externs(f"@p4vs_library{declaration}")


def test_names_from_json_stay_out_of_c():
    with pytest.raises(CompileError, match="for an extern function"):
        libraries_in({"p4vs_extern_functions": [{"name": "f", "library": 'a.h"\n#error'}]})

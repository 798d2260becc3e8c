"""What a noisy port costs a quiet one that shares its forwarding core, on p4vs and on OVS-DPDK.

The quiet port always has frames waiting, so its rate is all that the core leaves it. The noisy port offers a set rate
of harmless frames, of new flows, or of frames that multiply masks.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from ipaddress import IPv4Address
from itertools import product
from random import Random
from typing import NamedTuple

from bench.contenders import LEARNING_FORCED, NAMES, Switch, named, require_ovs_dpdk
from bench.generator import UNPACED, Generator, generated, with_neighbour
from bench.results import report
from bench.workloads import Workload, host_addresses, tcp_frame

_BUSY_HOSTS, _CONNECTIONS = 1000, 8192
_NEW_HOSTS, _NEW_HOSTS_A_SECOND = 100, 200
_NOISY_FRAMES = 500_000
_SAMPLES, _SAMPLE_SECONDS, _SETTLE_SECONDS = 11, 0.1, 0.1
_HARMLESS, _BALANCED, _GUARDED = (IPv4Address(f"198.51.100.{host}") for host in (1, 2, 3))
_ALLOWED_SOURCE, _ALLOWED_SOURCE_PORT, _ALLOWED_PORT = IPv4Address("203.0.113.1"), 12345, 80
_NOISY_RULES = f"""\
in_port=4,ip,nw_dst={_HARMLESS},actions=output:5
in_port=4,ip,nw_dst={_BALANCED},actions=multipath(symmetric_l3l4,0,modulo_n,2,0,reg0),output:5
in_port=4,ip,nw_dst={_GUARDED},actions=goto_table:2
table=2,priority=4,tcp,tp_dst={_ALLOWED_PORT},actions=output:5
table=2,priority=3,ip,nw_src={_ALLOWED_SOURCE},actions=output:5
table=2,priority=2,tcp,tp_src={_ALLOWED_SOURCE_PORT},actions=output:5
table=2,priority=1,actions=drop
"""


def _connections(hosts: Sequence[IPv4Address], count: int) -> list[bytes]:
    return [tcp_frame(hosts[n % len(hosts)], 1024 + n % 60_000, 443 + n // 60_000) for n in range(count)]


def _near(value: int, bit: int, rng: Random) -> int:
    """The same down to that bit, where it differs, and anything below."""
    return value ^ 1 << bit ^ rng.getrandbits(bit)


def _mask_multipliers() -> list[bytes]:
    """Each way to just miss all three allowed values needs a mask of its own: 32 * 16 * 16 of them."""
    rng, ways = Random(1), list(product(range(32), range(16), range(16)))
    rng.shuffle(ways)
    return [
        tcp_frame(
            _GUARDED,
            _near(_ALLOWED_SOURCE_PORT, source_port, rng),
            _near(_ALLOWED_PORT, port, rng),
            source=IPv4Address(_near(int(_ALLOWED_SOURCE), source, rng)),
        )
        for source, source_port, port in ways * (_NOISY_FRAMES // len(ways))
    ]


_NOISES: dict[str, Callable[[], list[bytes]]] = {
    "harmless": lambda: _connections([_HARMLESS], _CONNECTIONS),
    "new flows": lambda: _connections([_BALANCED], _NOISY_FRAMES),
    "masks": _mask_multipliers,
}


class Outcome(NamedTuple):
    rate: float  # the quiet port's
    share: float  # of its rate beside an idle neighbour
    noise_rate: float
    new_flows: str


class Trials:
    def __init__(self, quiet: Generator, noisy: Generator, hosts: Sequence[IPv4Address], warm_up: float) -> None:
        self._quiet, self._noisy, self._warm_up = quiet, noisy, warm_up
        self._busy = _connections(hosts[:_BUSY_HOSTS], _CONNECTIONS)
        self._first_frames = _connections(hosts[_BUSY_HOSTS:], _NEW_HOSTS)

    def _rates(self, is_noisy: bool) -> tuple[float, float]:
        """At which the quiet port's frames leave, and the noisy port's are read."""
        self._noisy.pause(not is_noisy)
        time.sleep(_SETTLE_SECONDS)
        sent, read, start = self._quiet.sent, self._noisy.read, time.monotonic()
        time.sleep(_SAMPLE_SECONDS)
        sent, read, seconds = self._quiet.sent - sent, self._noisy.read - read, time.monotonic() - start
        return sent / seconds, read / seconds

    def _new_flows(self) -> str:
        self._quiet.load(self._first_frames)
        lost = self._quiet.offer(_NEW_HOSTS_A_SECOND, _NEW_HOSTS, is_timed=True, settle_seconds=0.5)
        waits = self._quiet.microseconds()
        median = f"{statistics.median(waits) / 1000:.2f} ms" if waits else "never"
        return f"{_NEW_HOSTS - lost} of {_NEW_HOSTS} new flows in {median}"

    def run(self, switch: Switch, noise: list[bytes], rate: int) -> Outcome:
        """The noise goes off and on, so that each sample has its own of an idle neighbour from a moment before."""
        self._quiet.load(self._busy)
        self._noisy.load(noise)
        switch.appctl("revalidator/purge")
        self._quiet.start()
        self._noisy.start(rate)
        time.sleep(self._warm_up)
        samples = [(self._rates(False)[0], *self._rates(True)) for _ in range(_SAMPLES)]
        columns = zip(*((busy, busy / max(idle, 1), read) for idle, busy, read in samples), strict=True)
        quiet_rate, share, noise_rate = map(statistics.median, columns)
        return Outcome(quiet_rate, share, noise_rate, self._new_flows())


def _described(outcome: Outcome, harmless: Outcome) -> str:
    shares = f"{outcome.share:4.0%} of idle, {outcome.share / harmless.share:4.0%} of harmless"
    return f"{outcome.rate / 1e6:5.2f} Mpps, {shares}; {outcome.new_flows}; read {outcome.noise_rate:,.0f} a second"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tenants", description=__doc__)
    parser.add_argument(
        "--rate", type=int, action="append", help="frames a second of noise; 0 is as fast as it is read"
    )
    parser.add_argument("--only", action="append", choices=NAMES, help="measure this switch; may be repeated")
    parser.add_argument("--warm-up", type=float, default=3, metavar="SECONDS")
    given = parser.parse_args(arguments)
    require_ovs_dpdk()
    hosts, noises = host_addresses(_BUSY_HOSTS + _NEW_HOSTS), {kind: make() for kind, make in _NOISES.items()}
    rules = "".join(f"table=1,ip,nw_dst={host},actions=output:2\n" for host in hosts)
    with generated(Workload(f"in_port=1,actions=goto_table:1\n{rules}{_NOISY_RULES}", [])) as (alone, quiet):
        rig, noisy = with_neighbour(alone)
        trials = Trials(quiet, noisy, hosts, given.warm_up)
        for name in given.only or NAMES:
            with named(name, rig, LEARNING_FORCED) as switch:
                for rate in given.rate or (10_000, 1_000_000, UNPACED):
                    outcomes, offered = {}, f"{rate:,} a second" if rate else "unpaced"
                    for kind, noise in noises.items():
                        outcomes[kind] = trials.run(switch, noise, rate)
                        report(f"{kind}, {offered}", name, _described(outcomes[kind], outcomes["harmless"]))
                noisy.stop()
                quiet.stop()


if __name__ == "__main__":
    main()

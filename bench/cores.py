"""Packets a second with one forwarding core and with two, from two in-memory ports."""

from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Address

from bench.contenders import OURS, named
from bench.measures import packet_rate
from bench.results import Run, report
from bench.rigs import FORWARDING_CORE, Rig, looping_device, write_capture, written
from bench.workloads import Workload, tcp_frame

_FRAMES = 1024  # on each port
_SAMPLE_SECONDS = 0.5
_PLAIN = "in_port=1,actions=2\nin_port=4,actions=3\n"
_TRACKED = (
    "tcp,actions=ct(table=1)\n"
    "table=1,tcp,ct_state=+trk+new,actions=ct(commit)\n"
    "table=1,in_port=1,tcp,ct_state=+trk+est,actions=2\n"
    "table=1,in_port=4,tcp,ct_state=+trk+est,actions=3\n"
)
_SERVER, _CLIENTS = IPv4Address("10.0.0.1"), (IPv4Address("10.1.0.1"), IPv4Address("10.2.0.1"))


def _requests(client: IPv4Address, count: int) -> list[bytes]:
    return [tcp_frame(_SERVER, 1024 + index, 443, source=client) for index in range(count)]


def _replies(client: IPv4Address, count: int) -> list[bytes]:
    return [tcp_frame(client, 443, 1024 + index, source=_SERVER) for index in range(count)]


def _cases() -> dict[str, tuple[str, list[bytes], list[bytes]]]:
    """The rules, and the frames of ports 1 and 4."""
    one, two = (_requests(client, 1) * _FRAMES for client in _CLIENTS)
    own, other = (_requests(client, _FRAMES // 2) + _replies(client, _FRAMES // 2) for client in _CLIENTS)
    return {
        "a flow each": (_PLAIN, one, two),
        "own connections": (_TRACKED, own, other),
        "shared connections": (_TRACKED, _requests(_CLIENTS[0], _FRAMES), _replies(_CLIENTS[0], _FRAMES)),
    }


@contextmanager
def _two_sources(rules: str, first: list[bytes], second: list[bytes], cpus: tuple[int, ...]) -> Iterator[Rig]:
    with written(Workload(rules, first)) as folder:
        write_capture(folder / "second.pcap", second)
        sinks = {port: f"dpdk:net_null{port},no-rx=1" for port in (2, 3)}
        devices = {1: looping_device(1, folder / "frames.pcap"), **sinks, 4: looping_device(4, folder / "second.pcap")}
        readers = {1: cpus[0], 4: cpus[-1]} if len(cpus) > 1 else {}
        yield Rig(folder, devices, len(first) + len(second), cores=cpus, readers=readers)


def cores(run: Run) -> None:
    for case, (rules, first, second) in _cases().items():
        for name in ("OVS-DPDK", OURS):
            rates = []
            for cpus in ((FORWARDING_CORE,), (0, FORWARDING_CORE)):
                with _two_sources(rules, first, second, cpus) as rig, named(name, rig) as switch:
                    rates.append(packet_rate(switch, run.warm_up, _SAMPLE_SECONDS) / 1e6)
            report(case, name, f"{rates[0]:.1f} Mpps on one core, {rates[1]:.1f} on two ({rates[1] / rates[0]:.2f}x)")

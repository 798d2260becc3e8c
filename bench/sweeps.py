"""The packet rate against the number of flows, the number of masks and the frame size."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from ipaddress import IPv4Address
from typing import NamedTuple

from bench.contenders import NAMES, Switch, named
from bench.generator import Generator, generated
from bench.measures import full_rate
from bench.overlay import TUNNEL_PORT, VXLAN, tunnelled
from bench.results import Axis, Run, report
from bench.rigs import Rig
from bench.workloads import CONNECTIONS, Workload, tcp_frame

FLOWS = (1, 100, 10_000, 100_000, 1_000_000)
MASKS = (1, 10, 100, 1000)
SIZES = (64, 256, 1450)  # the last just fits a tunnel on Ethernet
_ROUTES = 250
_FIRST_CLIENT, _FIRST_SERVER = IPv4Address("10.0.0.0"), IPv4Address("172.16.0.1")
_WARM_UP_SHARE = 0.3  # no point needs more than 1,000 megaflows


class Variant(NamedTuple):
    title: str
    is_tunnelled: bool = False
    is_routed: bool = False

    def rules(self, masks: int) -> str:
        """Each destination port leads to a rule with a mask of its own, and so to a megaflow mask of its own."""
        lines = ["table=2,actions=output:2"]
        if self.is_routed:
            lines = [
                f"table=2,ip,nw_dst=172.16.{route}.0/24,actions=dec_ttl,mod_dl_src:02:00:00:00:00:02,"
                f"mod_dl_dst:02:00:00:00:aa:{route:02x},load:0->in_port,output:{TUNNEL_PORT}"
                for route in range(_ROUTES)
            ]
        for number in range(1, masks + 1):
            bits = (number << 8).to_bytes(6).hex(":")
            lines.append(f"tcp,tp_dst={number},actions=write_metadata:{number},goto_table:1")
            lines.append(f"table=1,metadata={number},dl_src=00:00:00:00:00:00/{bits},actions=goto_table:2")
        return "\n".join(lines) + "\n"

    def frames(self, flows: int, masks: int = 1, size: int = 64) -> Iterator[bytes]:
        for flow in range(flows):
            mixed = flow * 2654435761 >> 8  # so that neighbours take unlike ways
            server = _FIRST_SERVER + (mixed % _ROUTES << 8)
            frame = tcp_frame(server, 1024 + flow % 60_000, 1 + mixed % masks, source=_FIRST_CLIENT + flow, size=size)
            yield VXLAN.wrap(frame) if self.is_tunnelled else frame

    def switch(self, name: str, rig: Rig, masks: int) -> AbstractContextManager[Switch]:
        if self.is_tunnelled:
            return tunnelled(name, rig, VXLAN, self.rules(masks), underlay=1)
        rig.rules.write_text(self.rules(masks))
        return named(name, rig)


VARIANTS = (Variant("plain"), Variant("VXLAN in", True), Variant("VXLAN in, routing, VXLAN out", True, True))


def _points(variant: Variant, name: str, rig: Rig, generator: Generator) -> Iterator[tuple[str, int]]:
    """Sets each point up, and names it."""
    for masks in MASKS:
        with variant.switch(name, rig, masks):
            generator.load(variant.frames(CONNECTIONS, masks))
            yield "masks", masks
            for size in SIZES if masks == 1 else ():
                generator.load(variant.frames(CONNECTIONS, size=size))
                yield "bytes", size
            for flows in FLOWS if masks == 1 else ():
                generator.load(variant.frames(flows))
                yield "flows", flows
            generator.stop()


def sweeps(run: Run) -> None:
    found: dict[str, dict[str, dict[str, list[tuple[float, float]]]]]
    found = {axis: {each.title: defaultdict(list) for each in VARIANTS} for axis in ("flows", "masks", "bytes")}
    with generated(Workload("", [])) as (rig, generator):
        for variant in VARIANTS:
            for name in NAMES:
                for axis, value in _points(variant, name, rig, generator):
                    rate = full_rate(generator, run.warm_up * _WARM_UP_SHARE) / 1e6
                    found[axis][variant.title][name].append((value, rate))
                for axis, panels in found.items():
                    rates = (f"{value:,} {axis}: {rate:.1f}" for value, rate in panels[variant.title][name])
                    report(variant.title, name, f"Mpps at {', '.join(rates)}")
    for axis, panels in found.items():
        run.plot(axis, panels, Axis(axis, "linear" if axis == "bytes" else "log"), Axis("Mpps"))

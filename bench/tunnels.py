"""Packets a second into and out of each kind of tunnel."""

from bench import workloads
from bench.contenders import NAMES
from bench.generator import generated
from bench.measures import full_rate
from bench.overlay import GENEVE, TUNNEL_PORT, VXLAN, tunnelled
from bench.results import Run, report


def tunnels(run: Run) -> None:
    frames = workloads.paper().frames
    for tunnel in (VXLAN, GENEVE):
        directions = {
            "into": (frames, f"in_port=1,actions={tunnel.action}output:{TUNNEL_PORT}", 3),
            "out of": (list(map(tunnel.wrap, frames)), f"in_port={TUNNEL_PORT},actions=output:2", 1),
        }
        for direction, (arriving, rule, underlay) in directions.items():
            with generated(workloads.Workload("", arriving)) as (rig, generator):
                for name in NAMES:
                    with tunnelled(name, rig, tunnel, rule, underlay):
                        report(
                            f"{direction} {tunnel.kind}", name, f"{full_rate(generator, run.warm_up) / 1e6:.1f} Mpps"
                        )
                        generator.stop()

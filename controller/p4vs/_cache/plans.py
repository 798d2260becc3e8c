"""Fits a megaflow's replicas to what the P4 program does in one pass: a stage, one port or a group, changes and ends.

A replica that has a stage still to go through ends in another plan, which runs in a pass of its own.
"""

from collections import Counter
from typing import NamedTuple

from p4vs._cache.datapath import Limits
from p4vs._cache.port_map import NO_PORT, PortMap
from p4vs._cache.tunnels import Tunnels
from p4vs._flow import protocols
from p4vs._flow.slots import L2_BITS, MPLS_SLOTS, NW_PROTO, TP_BITS, network_type
from p4vs._translation.dead_ends import ending_in
from p4vs._translation.drops import Dropped, Why
from p4vs._translation.replicas import (
    NO_REWRITE,
    SAMPLE,
    Encapsulate,
    Hash,
    Police,
    Punt,
    Recirculate,
    Relabel,
    Replica,
    Rewrite,
    Through,
    Track,
    Truncate,
)
from p4vs._tunnels.encapsulation import Encapsulation
from p4vs._tunnels.wire import Drop

LINK_ONLY = 0  # in place of an Ethernet type, for rewrites that need none
_PER_BYTE = 256  # a replica's instance is a repeat count above a variant
_MOST_TAGS, _MOST_LABELS = 2, len(MPLS_SLOTS)
_MOST_NESTED = 32
_SPENT = ending_in((), Dropped(Why.SPENT_COPY))

Group = tuple[tuple[int, int], ...]  # datapath port and instance
Relabels = tuple[Relabel | None, ...]  # by variant, as are Ends
Ends = tuple["PlannedEnd | None", ...]


class Rewrites(NamedTuple):
    eth_type: int
    variants: tuple[Rewrite, ...]  # less their labels


class Plan(NamedTuple):
    outputs: Group
    rewrites: Rewrites | None = None
    relabels: Relabels | None = None
    ends: Ends | None = None
    stage: Track | Police | Hash | Punt | None = None  # a Punt is a meter, and then the controller
    drop: Dropped | None = None  # whom to blame, if no copy goes anywhere

    @property
    def group(self) -> Group | None:
        return self.outputs if len(self.outputs) > 1 else None

    @property
    def most_on_a_port(self) -> int:
        return max(Counter(port for port, _ in self.outputs).values()) if self.group else len(self.outputs)

    @property
    def is_one_step(self) -> bool:
        """Whether a packet is finished when its replicas have left."""
        return self.stage is None and all(isinstance(end, Truncate | Drop | Why | None) for end in self.ends or ())

    def fits(self, limits: Limits) -> bool:
        if self.ends and not all(plan.fits(limits) for plan in nested_plans(self.ends)):
            return False
        if not self.group:
            return True
        if self.most_on_a_port > limits.replicas_a_port:
            return False
        kinds = {(port, instance % _PER_BYTE) for port, instance in self.outputs if port != NO_PORT}
        return limits.keeps_replica_order or len(kinds) == len({port for port, _ in kinds})


PlannedEnd = Truncate | Encapsulation | Drop | Why | Recirculate | Plan


def nested_plans(ends: Ends) -> list[Plan]:
    return [end for end in ends if isinstance(end, Plan)]


class _DoesNotFitError(Exception):
    pass


def make_plan(
    flow: int,
    replicas: tuple[Replica, ...],
    ports: PortMap,
    tunnels: Tunnels,
    max_replicas: int,
    drop: Dropped | None = None,
) -> Plan | None:
    """None if only the controller can do it."""
    if drop:
        plan = make_plan(flow, ending_in(replicas, drop), ports, tunnels, max_replicas) if replicas else Plan(())
        return plan and plan._replace(drop=drop)
    if len(replicas) == 1 and replicas[0].rewrite is NO_REWRITE and not replicas[0].end:
        return Plan(((ports.output(replicas[0].port), 0),))
    try:
        return _Planner(ports, tunnels, max_replicas, NW_PROTO.get(flow)).plan(replicas, network_type(flow), depth=0)
    except _DoesNotFitError:
        return None


class _Planner(NamedTuple):
    ports: PortMap
    tunnels: Tunnels
    max_replicas: int
    protocol: int

    def plan(self, replicas: tuple[Replica, ...], eth_type: int, depth: int) -> Plan:
        stage = None
        only = replicas[0].end if len(replicas) == 1 and replicas[0].rewrite == NO_REWRITE else None
        if isinstance(only, Punt) and only.reason != SAMPLE:  # which is chosen or not at a replica's end
            return Plan((), stage=only)
        if isinstance(only, Through):
            stage, replicas = only.stage, only.then or _SPENT
        if len(replicas) > self.max_replicas or depth > _MOST_NESTED:
            raise _DoesNotFitError
        if len(replicas) == 1:  # the usual case, which needs no variants told apart
            (port, rewrite, _), end = replicas[0], self._end(replicas[0], eth_type, depth)
            rewrites = None if rewrite is NO_REWRITE else self._rewrites([rewrite], eth_type)
            return Plan(
                ((self.ports.output(port), 0),),
                rewrites,
                rewrite.labels and (rewrite.labels,),
                (end,) if end else None,
                stage,
            )
        variants: dict[tuple[Rewrite, PlannedEnd | None], int] = {}
        outputs = []
        repeats: dict[tuple[int, int], int] = {}
        for replica in replicas:
            variant = variants.setdefault((replica.rewrite, self._end(replica, eth_type, depth)), len(variants))
            port, _ = output = self.ports.output(replica.port), variant
            repeat = repeats[output] = repeats.get(output, -1) + 1
            if max(variant, repeat) >= _PER_BYTE:
                raise _DoesNotFitError
            outputs.append((port, repeat * _PER_BYTE + variant))
        relabels, ends = tuple(rewrite.labels for rewrite, _ in variants), tuple(end for _, end in variants)
        if not any(isinstance(end, Recirculate | Plan) for end in ends):
            outputs.sort(key=lambda output: output[0])  # order matters only within a port
        rewrites = self._rewrites([rewrite for rewrite, _ in variants], eth_type)
        return Plan(tuple(outputs), rewrites, relabels if any(relabels) else None, ends if any(ends) else None, stage)

    def _end(self, replica: Replica, eth_type: int, depth: int) -> PlannedEnd | None:
        if isinstance(replica.end, Encapsulate):
            return self.tunnels.encapsulation(replica.port, replica.end.tunnel)
        if isinstance(replica.end, Dropped):
            return replica.end.why
        if isinstance(replica.end, Punt):
            return Plan((), stage=replica.end)
        if not isinstance(replica.end, Through):
            return replica.end
        labels = replica.rewrite.labels
        return self.plan(
            (Replica(replica.port, NO_REWRITE, replica.end),), labels.eth_type if labels else eth_type, depth + 1
        )

    def _rewrites(self, variants: list[Rewrite], eth_type: int) -> Rewrites | None:
        written = 0
        for rewrite in variants:
            written, labels = written | rewrite.changed, rewrite.labels
            if max(rewrite.pop_vlans, len(rewrite.push_vlans)) > _MOST_TAGS:
                raise _DoesNotFitError
            if labels and max(labels.pops, len(labels.pushes)) > _MOST_LABELS:
                raise _DoesNotFitError
        if written & TP_BITS and self.protocol == protocols.SCTP:  # its checksum covers the payload
            raise _DoesNotFitError
        bare = tuple(rewrite._replace(labels=None) if rewrite.labels else rewrite for rewrite in variants)
        if all(rewrite == NO_REWRITE for rewrite in bare):
            return None
        return Rewrites(eth_type if written & ~L2_BITS else LINK_ONLY, bare)

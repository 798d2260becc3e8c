"""Fits a megaflow's replicas to what the P4 program can do: one port or a multicast group, and rewrites."""

from collections import Counter
from typing import NamedTuple

from p4vs._cache.datapath import Limits
from p4vs._cache.messages import LINK_ONLY
from p4vs._cache.port_map import NO_PORT, PortMap
from p4vs._flow import protocols
from p4vs._flow.slots import ETH_TYPE, L2_BITS, NW_PROTO, TP_BITS
from p4vs._translation.replicas import NO_REWRITE, Replica, Rewrite

_PER_BYTE = 256  # a replica's instance is a repeat count above a variant

Group = tuple[tuple[int, int], ...]  # datapath port and instance


class Rewrites(NamedTuple):
    eth_type: int
    variants: tuple[Rewrite, ...]


class Plan(NamedTuple):
    outputs: Group
    rewrites: Rewrites | None

    @property
    def group(self) -> Group | None:
        return self.outputs if len(self.outputs) > 1 else None

    @property
    def most_on_a_port(self) -> int:
        return max(Counter(port for port, _ in self.outputs).values()) if self.group else len(self.outputs)

    def fits(self, limits: Limits) -> bool:
        if not self.group:
            return True
        if self.most_on_a_port > limits.replicas_a_port:
            return False
        kinds = {(port, instance % _PER_BYTE) for port, instance in self.outputs if port != NO_PORT}
        return limits.keeps_replica_order or len(kinds) == len({port for port, _ in kinds})


def make_plan(flow: int, replicas: tuple[Replica, ...], ports: PortMap, max_replicas: int) -> Plan | None:
    """None if only the controller can do it."""
    if len(replicas) == 1 and replicas[0].rewrite is NO_REWRITE:
        return Plan(((ports.output(replicas[0].port), 0),), None)
    variants = {rewrite: index for index, rewrite in enumerate(dict.fromkeys(each.rewrite for each in replicas))}
    written = 0
    for rewrite in variants:
        written |= rewrite.mask
    # SCTP's checksum covers the payload, which P4 cannot reach.
    if len(replicas) > max_replicas or (written & TP_BITS and NW_PROTO.get(flow) == protocols.SCTP):
        return None
    outputs = []
    repeats: Counter[tuple[int, int]] = Counter()
    for replica in replicas:
        port, variant = output = ports.output(replica.port), variants[replica.rewrite]
        if max(variant, repeats[output]) >= _PER_BYTE:
            return None
        outputs.append((port, repeats[output] * _PER_BYTE + variant))
        repeats[output] += 1
    outputs.sort(key=lambda output: output[0])  # order matters only within a port
    rewrites = Rewrites(ETH_TYPE.get(flow) if written & ~L2_BITS else LINK_ONLY, tuple(variants))
    return Plan(tuple(outputs), rewrites if any(rewrite != NO_REWRITE for rewrite in variants) else None)

"""The state of one flow on its way through the tables.

Each bit of the flow is either still the packet's own or *fixed*: a constant for every packet of
the megaflow. Reading an own bit pins it in the mask. Writing a bit fixes it, and so hides the
packet's own from all later reads. A value that is worked out from own bits is a constant too,
because working it out pinned them.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from p4vs._classifier.classifier import Classifier
from p4vs._flow import fields as f
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._rules.actions import Action
from p4vs._rules.rule import Rule
from p4vs._translation.replicas import NO_REWRITE, Replica, Rewrite

MAX_DEPTH = 64
MAX_RESUBMITS = 4096
MAX_REPLICAS = 8191  # Open vSwitch stops resubmitting after 64 kB of actions

_ALWAYS_PINNED = s.bits_of("in_port", "eth_type")
_ETH_TYPE, _IN_PORT = s.ETH_TYPE.mask, s.IN_PORT.mask
_ETHERNET = s.bits_of("eth_src", "eth_dst")


class Step(NamedTuple):
    """One table lookup, and the bits that it saw as constants rather than as the packet's own."""

    table: int
    rule: Rule | None
    fixed_mask: int
    fixed_value: int


class _Kind(NamedTuple):
    """What follows from an Ethernet type."""

    pinned: int
    present: int
    absent: int  # always zero, so a lookup can read them for nothing
    rewritable: int


def _kind(eth_type: int | None) -> _Kind:
    present = s.L2_BITS if eth_type is None else s.BITS_BY_ETH_TYPE[eth_type]
    pinned = _ALWAYS_PINNED | present & s.bits_of("nw_frag")
    rewritable = _ETHERNET if eth_type == p.ETH_RARP else present & ~s.L2_BITS | _ETHERNET
    return _Kind(pinned, present, s.PACKET_BITS ^ present, rewritable)


_KINDS = {eth_type << s.ETH_TYPE.offset: _kind(eth_type) for eth_type in s.BITS_BY_ETH_TYPE}
_OTHER_KIND = _kind(None)


class Traversal:
    __slots__ = (
        "_kind",
        "_original_tag_is_gone",
        "_tables",
        "error",
        "fixed",
        "flow",
        "inner_tag",
        "original",
        "pinned",
        "ports",
        "replicas",
        "stack",
        "steps",
    )

    def __init__(self, tables: Mapping[int, Classifier], ports: Mapping[int, Replica], flow: int) -> None:
        self._tables = tables
        self._kind = _KINDS.get(flow & _ETH_TYPE, _OTHER_KIND)
        self._original_tag_is_gone = False
        self.ports = ports  # for each port, the replica that changes nothing
        self.original = self.flow = flow
        self.pinned = self._kind.pinned
        self.fixed = s.PIPELINE_BITS
        self.inner_tag = (0, s.VLAN_BITS)  # a tag under a pushed one: its flow bits, and which are fixed
        self.stack: list[tuple[Iterator[Action], int, int]] = []  # actions left to run, their table, their depth
        self.steps: list[Step] = []
        self.replicas: list[Replica] = []
        self.error: str | None = None

    def read(self, bits: int) -> int:
        self.pinned |= bits & ~self.fixed
        return self.flow & bits

    def write(self, value: int, bits: int) -> None:
        self.flow = self.flow & ~bits | value
        self.fixed |= bits

    def meets(self, prerequisite: f.Prerequisite) -> bool:
        return not prerequisite.mask or self.read(prerequisite.mask) in prerequisite.values

    def note(self, remark: str) -> None:
        """Something that a trace should say."""

    def fail(self, error: str) -> None:
        self.error = error
        self.stack.clear()

    def resubmit(self, table: int, in_port: int | None = None) -> None:
        _, current_table, depth = self.stack[-1]
        if depth >= MAX_DEPTH:
            self.fail(f"resubmits nest more than {MAX_DEPTH} deep")
        elif len(self.steps) > MAX_RESUBMITS:
            self.fail(f"more than {MAX_RESUBMITS} resubmits")
        elif len(self.replicas) > MAX_REPLICAS:
            self.note(f"more than {MAX_REPLICAS} outputs; stopping")
            self.stack.clear()
        else:
            # Going on to a later table cannot loop, so it does not count as depth.
            self.enter(table, in_port, depth + (table <= current_table))

    def enter(self, table: int, in_port: int | None, depth: int) -> None:
        """Looks the flow up in a table, and makes the rule's actions the next to run."""
        flow, fixed = self.flow, self.fixed
        if in_port is not None:
            flow, fixed = flow & ~_IN_PORT | in_port << s.IN_PORT.offset, fixed | _IN_PORT
        if flow & s.FRAG_ANY:
            # All fragments of a packet must go the same way, so rules see the ports of none.
            flow, fixed = flow & ~s.TP_BITS, fixed | s.TP_BITS
        rule = None
        if classifier := self._tables.get(table):
            known = self.pinned | self._kind.absent | fixed
            rule, consulted = classifier.lookup(flow, known)
            self.pinned |= consulted ^ known
        self.steps.append(Step(table, rule, fixed, flow & fixed))
        if rule is not None:
            self.stack.append((iter(rule.actions), table, depth))

    def send(self, port: int) -> None:
        plain = self.ports.get(port)
        if plain is None:
            self.note(f"there is no port {port}; skipping it")
        elif self.fixed & s.PACKET_BITS:
            self.replicas.append(Replica(port, self._rewrite()))
        else:
            self.replicas.append(plain)

    def megaflow_mask(self) -> int:
        """The pinned bits with their prerequisites, less those that the prerequisites show to be zero."""
        mask = self.pinned & self._kind.present
        if mask & s.L4_BITS:
            mask = mask & ~s.L4_BITS | mask & self._transport_bits() | s.NW_PROTO.mask
        if mask & s.VLAN_BITS:
            mask = (mask if self.original & s.VLAN_PRESENT else mask & ~s.VLAN_BITS) | s.VLAN_PRESENT
        return mask

    def _transport_bits(self) -> int:
        if self.original & s.FRAG_LATER:
            return 0
        return s.L4_BITS_BY_PROTOCOL.get((s.ETH_TYPE.get(self.original), s.NW_PROTO.get(self.original)), 0)

    def _rewrite(self) -> Rewrite:
        mask = self.fixed & self._kind.rewritable
        if mask & s.TP_BITS:
            mask &= ~s.TP_BITS | self._transport_bits()
        if self.fixed & s.VLAN_BITS:
            return Rewrite(self.flow & mask, mask, *self._tag_changes())
        return Rewrite(self.flow & mask, mask) if mask else NO_REWRITE

    def _tag_changes(self) -> tuple[bool, tuple[tuple[int, int], ...]]:
        """Whether to pop, and what to push. The action that changed a tag has pinned whether there was one."""
        tags = []
        for tag, fixed in ((self.flow & s.VLAN_BITS, self.fixed & s.VLAN_BITS), self.inner_tag):
            if not tag & s.VLAN_PRESENT:
                break
            tags.append((tag, fixed))
        if self.original & s.VLAN_PRESENT:
            # A tag that ends up as it came is left alone, and so keeps the DEI bit that a flow cannot hold.
            if tags and not self._original_tag_is_gone and tags[-1][0] == self.original & s.VLAN_BITS:
                self.pinned |= tags.pop()[1]
            else:
                self._original_tag_is_gone = True
                self.pinned |= s.VLAN_BITS if tags else 0
        pushes = tuple((s.VLAN_TPID.get(tag), s.VLAN_TCI.get(tag) & ~p.TCI_PRESENT) for tag, _ in tags)
        return self._original_tag_is_gone, pushes

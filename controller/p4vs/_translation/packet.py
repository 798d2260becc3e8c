"""A packet as the actions so far have left it.

Each bit of its flow is either still the packet's *own* or a constant for every packet of the
megaflow. Reading an own bit pins it in the mask. Writing a bit makes it a constant, and so hides
the packet's own from all later reads. A value that is worked out from own bits is a constant too,
because working it out pinned them.

Between the two are *derived* bits: a copy of own bits, or the packet's own TTL less some hops.
Reading one pins what it came from. One that nothing reads costs no mask bit, even in a header,
if the datapath can work it out for each packet.
"""

from typing import NamedTuple

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import slots as s
from p4vs._flow.field_names import Subfield
from p4vs._flow.protocols import ETH_IPV6, ETH_VLAN
from p4vs._translation import masks
from p4vs._translation.copies import MAY_HOLD_COPIES, Copies, Copy, for_the_datapath, moved
from p4vs._translation.levels import NO_TAG, Level, Tag, tags_of
from p4vs._translation.replicas import NO_REWRITE, Rewrite

_ETH_TYPE = s.ETH_TYPE.mask
_INNER_TCI = s.bits_of("inner_vlan_tci")
_ABOVE_LABELS = s.PACKET_BITS & ~s.L2_BITS & ~s.MPLS_BITS
_WIDE_IN_PORT = f.FIELDS_BY_NAME["in_port_oxm"]
_WIDE_PORTS = (_WIDE_IN_PORT, f.FIELDS_BY_NAME["actset_output"])
_TTL = s.NW_TTL.mask
_NEVER_COPIED = _TTL | s.IN_PORT.mask  # one may have lost hops, and the other is in every mask
_IPV6 = ETH_IPV6 << s.ETH_TYPE.offset
# What NAT may change, and what the next parse may not find again.
_UNSURE_AFTER_A_STAGE = s.TP_BITS | s.ND_BITS | s.bits_of("nw_src", "nw_dst", "ipv6_src", "ipv6_dst")
_LEADING_BITS = 3  # nearly every TTL has one of them set, so one mask serves them all
_NO_OUTPUT = ports.UNSET << s.SLOTS["actset_output"].offset


class Snapshot(NamedTuple):
    flow: int
    own: int
    written: int
    inner_tag: Tag
    buried: Rewrite
    needs_parsing: bool
    level: Level
    derivation: tuple[int, Copies, int]


class Packet:
    # With these in its dictionary, a traversal would have more keys than Python shares between instances.
    __slots__ = (
        "_all_own", "_kind", "acted_on", "buried", "copies", "derived", "flow", "hops", "inner_tag", "level",
        "needs_parsing", "own", "proofs", "rests_on_type", "root", "unread", "view", "written",
    )  # fmt: skip

    def __init__(self, flow: int, vlan_limit: int, own_metadata: int) -> None:
        self.inner_tag = NO_TAG
        self.rests_on_type = vlan_limit > 1
        if (eth_type := flow & _ETH_TYPE) in masks.TAG_TYPES:
            flow, kind, inner = masks.behind_two_tags(flow, vlan_limit)
            self.inner_tag, self.rests_on_type = Tag(inner), True
        else:
            kind = masks.KINDS.get(eth_type, masks.OTHER_KIND)
        self._kind, self.view = kind, flow
        self.flow = flow if flow & _NO_OUTPUT else flow | _NO_OUTPUT
        self.own = kind.own | own_metadata
        self._all_own = self.own | kind.pinned
        self.unread = self._all_own ^ kind.pinned
        self.acted_on = kind.pinned  # read by an action, and not only by a lookup
        self.proofs = 0
        self.written = 0  # since the level began
        self.buried = NO_REWRITE  # what was written to headers that a pushed label now hides
        self.needs_parsing = False  # the last label was popped, so the flow lacks what lay under it
        self.derived = 0  # the bits of the copies, and the TTL if it has lost hops
        self.copies: Copies = ()
        self.hops = 0
        self.root = self.level = Level(flow, self.own, self.inner_tag, intact=self.own)

    def snapshot(self) -> Snapshot:
        derivation = self.derived, self.copies, self.hops
        return Snapshot(
            self.flow, self.own, self.written, self.inner_tag, self.buried, self.needs_parsing, self.level, derivation
        )

    def restore(self, snapshot: Snapshot) -> None:
        self.flow, self.own, self.written, self.inner_tag, self.buried, self.needs_parsing, self.level, _ = snapshot
        self.derived, self.copies, self.hops = snapshot.derivation

    def read(self, bits: int) -> int:
        self.acted_on |= (own := self.own & bits)
        self.unread ^= self.unread & own
        if bits & self.derived:
            self.pin(self.sources_of(bits))
        if bits & s.TYPED_BITS:
            self.rests_on_type = True
        return self.flow & bits

    def pin(self, bits: int) -> None:
        """Puts bits of the packet as it arrived in the mask, wherever they are by now."""
        self._all_own |= bits
        self.acted_on |= bits
        self.unread ^= self.unread & bits

    def pin_proof(self, bits: int) -> None:
        """For bits that settle a question which others might have settled as well."""
        self.proofs |= bits
        self.pin(bits)

    def at_least(self, slot: s.Slot, least: int) -> bool:
        """Whether the packet arrived with this much in the slot. Pins only a proof of the answer."""
        value, lowest = self.view & slot.mask, least << slot.offset
        known, leading = slot.mask & ~self.unread, slot.mask & ~(slot.mask >> _LEADING_BITS)
        if value & known >= lowest:
            self.pin_proof(value & known)
        else:
            self.pin_proof(leading if value & leading >= lowest else slot.mask)
        return value >= lowest

    def sources_of(self, bits: int) -> int:
        """The bits of the packet as it arrived that the derived ones among these come from."""
        sources = _TTL if self.hops and bits & _TTL else 0
        for copy in self.copies:
            sources |= copy.source_of(bits)
        return sources

    def undecided(self) -> int:
        """The derived bits that may still differ between packets of the megaflow."""
        bits = _TTL if self.hops and self.unread & _TTL else 0
        for copy in self.copies:
            bits |= copy.made_from(self.unread)
        return bits

    def write(self, value: int, bits: int) -> None:
        if bits & self.derived:
            self._overwrite_derived(bits)
        self.flow ^= self.flow & bits ^ value
        self.own ^= self.own & bits
        self.written |= bits

    def _overwrite_derived(self, bits: int) -> None:
        if bits & _TTL and self.hops:
            self.read(_TTL & ~bits)
            bits, self.hops = bits | _TTL, 0
        self.derived ^= self.derived & bits
        self.copies = moved(self.copies, self.derived, 0)

    def count_down_ttl(self) -> bool:
        """False if it has run out."""
        if self.hops or self.own & _TTL == _TTL:
            if not self.at_least(s.NW_TTL, self.hops + 2):
                return False
            self.flow -= 1 << s.NW_TTL.offset
            self.own ^= self.own & _TTL
            self.written, self.derived, self.hops = self.written | _TTL, self.derived | _TTL, self.hops + 1
        elif (ttl := s.NW_TTL.get(self.read(_TTL))) > 1:
            self.write(ttl - 1 << s.NW_TTL.offset, _TTL)
        else:
            return False
        return True

    def meets(self, prerequisite: f.Prerequisite) -> bool:
        return not prerequisite.mask or self.read(prerequisite.mask) in prerequisite.values

    def read_field(self, field: f.Field, mask: int) -> int:
        is_wide = field in _WIDE_PORTS
        value = self.read((field.stored if is_wide else mask & field.stored) << field.offset) >> field.offset
        return ports.widen(value) & mask if is_wide else value

    def read_subfield(self, source: Subfield) -> int:
        return self.read_field(source.field, source.mask) >> source.start

    def write_field(self, field: f.Field, value: int, mask: int) -> None:
        if field is _WIDE_IN_PORT:
            value, mask = ports.narrow(ports.widen(field.get(self.flow)) & ~mask | value), field.stored
        value, mask = field.place(value, mask)
        if mask & s.VLAN_BITS:
            self.tags()
            self.write(value, mask)
            if not self.flow & s.VLAN_TPID.mask:
                self.write(ETH_VLAN << s.VLAN_TPID.offset, s.VLAN_TPID.mask)
            return
        if mask & s.MPLS_BITS:
            self.read(s.MPLS_BITS)  # the datapath writes whole entries
        self.write(value, mask)

    def write_subfield(self, destination: Subfield, value: int) -> None:
        self.write_field(destination.field, value << destination.start & destination.mask, destination.mask)

    def take(self, source: Subfield) -> tuple[int, Copies]:
        """A value for `put`, and what it is a copy of. That is not pinned yet."""
        field = source.field
        bits, at = (source.mask & field.stored) << field.offset, field.offset + source.start
        if not bits & (self.own | self.derived) or bits & _NEVER_COPIED:
            return self.read_subfield(source), ()
        if bits & s.TYPED_BITS:
            self.rests_on_type = True
        return (self.flow & bits) >> at, moved((Copy(self.own, 0), *self.copies), bits, -at)

    def put(self, destination: Subfield, value: int, copies: Copies) -> None:
        field = destination.field
        if copies and not MAY_HOLD_COPIES >> field.offset & 1:
            self.pin_sources(copies, destination.mask >> destination.start)
            copies = ()
        self.write_subfield(destination, value)
        for copy in moved(
            copies, (destination.mask & field.stored) >> destination.start, field.offset + destination.start
        ):
            if copy.distance or copy.bits & ~self.level.intact:
                self.copies, self.derived = (*self.copies, copy), self.derived | copy.bits
            else:  # they are back where they came from
                self.own, self.written = self.own | copy.bits, self.written & ~copy.bits

    def pin_sources(self, copies: Copies, bits: int = -1) -> None:
        for copy in copies:
            self.pin(copy.source_of(bits))

    def tags(self) -> list[Tag]:
        """Outermost first. Pins whether there is a first, and all of a second that the packet came with."""
        self.read(s.VLAN_PRESENT | _INNER_TCI)
        return tags_of(self.flow, self.own, self.inner_tag)

    def set_tags(self, tags: list[Tag]) -> None:
        outer, self.inner_tag, *_ = *tags, NO_TAG, NO_TAG
        self.write(outer.bits, s.VLAN_BITS)
        self.own |= outer.own

    def bury_headers(self) -> None:
        """For the first label's push: rules no longer see what it covers."""
        self.level.label_changes(self.flow)  # the next copy's label is a new one, whatever an earlier clone left
        self.buried = self._fields_written(_ABOVE_LABELS)
        self.write(0, _ABOVE_LABELS | s.SLOTS["dp_hash"].mask)
        self.written &= ~_ABOVE_LABELS

    def begin_level(self) -> Level:
        self.level = Level(self.flow, self.own, self.inner_tag, self.own & ~_UNSURE_AFTER_A_STAGE, self.hops)
        self.written, self.buried = 0, NO_REWRITE
        return self.level

    def _fields_written(self, among: int) -> Rewrite:
        mask = self.written & self._kind.rewritable & among
        if mask & s.TP_BITS:
            mask &= ~s.TP_BITS | masks.transport_bits(self.view)
        buried = self.buried
        hops, copies = buried.hops, buried.copies
        if derived := mask & self.derived:
            if derived & _TTL:
                hops, mask = self.hops - self.level.hops, mask ^ _TTL
            if derived != _TTL:
                fillable = derived & ~s.ND_BITS if self.view & _ETH_TYPE == _IPV6 else derived
                copies += for_the_datapath(self.copies, fillable, self.level.intact)
                mask &= ~s.bits_of(*(destination for _, destination in copies))
                self.read(mask & derived)
        return Rewrite(self.flow & mask | buried.value, mask | buried.mask, 0, (), None, hops, copies)

    def rewrite(self) -> Rewrite:
        """What makes this packet of the one that the level began with."""
        retagged = self.written & s.VLAN_BITS or self.level.untouched_tags is not None
        relabelled = self.written & s.MPLS_BITS or self.level.label_count is not None
        if not (self.written & s.PACKET_BITS or retagged or relabelled):
            return NO_REWRITE
        rewrite = self._fields_written(s.PACKET_BITS)
        if retagged:
            pops, pushes, rests_on = self.level.tag_changes(self.tags())
            self.pin(rests_on)
            rewrite = Rewrite(rewrite.value, rewrite.mask, pops, pushes, None, rewrite.hops, rewrite.copies)
        if relabelled:
            rewrite = rewrite._replace(labels=self.level.label_changes(self.flow))
        return NO_REWRITE if rewrite == NO_REWRITE else rewrite

    def pinned(self) -> int:
        return self._all_own ^ self.unread

    def megaflow_mask(self) -> int:
        return masks.with_prerequisites(self._all_own ^ self.unread, self.view)

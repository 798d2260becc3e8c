"""Applies a rewrite to a frame exactly as the datapath does, for the cases that it leaves to us."""

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.frame import ND_BYTES, ND_LINK_SLOTS, Dissection, dissect, is_neighbour_discovery, nd_options
from p4vs._translation.checksums import adjust, set_sctp_ports
from p4vs._translation.replicas import Relabel, Replica, Rewrite, Truncate

# Where a protocol's checksum lies, and how much of its header must be there for an address change to reach it.
_CHECKSUMS = {p.TCP: (16, 20), p.UDP: (6, 8), p.ICMP: (2, 8), p.ICMPV6: (2, 4)}


def sent_frame(frame: bytes, replica: Replica) -> bytes:
    """The copy as it reaches its end."""
    frame = apply_rewrite(frame, replica.rewrite)
    return frame[: replica.end.max_len] if isinstance(replica.end, Truncate) else frame


def apply_rewrite(frame: bytes, rewrite: Rewrite) -> bytes:
    if rewrite.changed:
        frame = _write_fields(frame, rewrite)
    if rewrite.labels:
        frame = _relabel(frame, rewrite.labels)
    kept = 12
    for _ in range(rewrite.pop_vlans):
        if len(frame) >= kept + 6 and int.from_bytes(frame[kept : kept + 2]) in p.VLAN_TPIDS:
            kept += 4
    tags = b"".join(tpid.to_bytes(2) + tci.to_bytes(2) for tpid, tci in rewrite.push_vlans)
    return frame[:12] + tags + frame[kept:]


def _relabel(frame: bytes, labels: Relabel) -> bytes:
    found = dissect(frame)
    if labels.pops and not found.labels and not labels.pushes:
        return frame
    # Open vSwitch writes the type over an untagged 802.3 frame's length, unless it only replaces entries.
    start = found.link_end
    replaces = 0 < labels.pops == len(labels.pushes) and labels.eth_type == found.eth_type
    type_at = start - 2 if found.flow & s.VLAN_PRESENT or replaces else 12
    pushed = b"".join(entry.to_bytes(4) for entry in labels.pushes)
    rest = frame[start + 4 * min(labels.pops, found.labels) :]
    return frame[:type_at] + labels.eth_type.to_bytes(2) + frame[type_at + 2 : start] + pushed + rest


def _write_fields(frame: bytes, rewrite: Rewrite) -> bytes:
    found = dissect(frame)
    flow = rewrite.applied_to(found.flow)
    out = bytearray(frame)
    out[:12] = _wire(flow, "eth_dst", "eth_src")
    if found.network and s.NW_PROTO.get(flow):
        if found.eth_type == p.ETH_ARP:
            at = found.network
            out[at + 6 : at + 28] = b"\0" + _wire(flow, "nw_proto", "arp_sha", "nw_src", "arp_tha", "nw_dst")
        elif found.eth_type in (p.ETH_IPV4, p.ETH_IPV6):
            (_write_ipv4 if found.eth_type == p.ETH_IPV4 else _write_ipv6)(out, found, flow)
            if rewrite.mask & s.ND_BITS and is_neighbour_discovery(frame, found):
                _write_neighbour_discovery(out, found, rewrite)
            if found.transport_is_whole and (flow ^ found.flow) & s.TP_BITS:
                _write_ports(out, found, flow)
    return bytes(out)


def _wire(flow: int, *names: str) -> bytes:
    return b"".join(s.SLOTS[name].get(flow).to_bytes(s.SLOTS[name].width // 8) for name in names)


def _write_ipv4(out: bytearray, found: Dissection, flow: int) -> None:
    at = found.network
    before = bytes(out[at : at + 20])
    out[at + 1 : at + 2] = _wire(flow, "nw_tos")
    out[at + 8 : at + 9] = _wire(flow, "nw_ttl")
    out[at + 12 : at + 20] = addresses = _wire(flow, "nw_src", "nw_dst")
    out[at + 10 : at + 12] = adjust(int.from_bytes(before[10:12]), before, bytes(out[at : at + 20])).to_bytes(2)
    if s.NW_PROTO.get(flow) in (p.TCP, p.UDP):
        _adjust_transport(out, found, before[12:], addresses)


def _write_ipv6(out: bytearray, found: Dissection, flow: int) -> None:
    at = found.network
    before = bytes(out[at + 8 : at + 40])
    first_word = out[at] >> 4 << 28 | s.SLOTS["nw_tos"].get(flow) << 20 | s.SLOTS["ipv6_label"].get(flow)
    out[at : at + 4] = first_word.to_bytes(4)
    out[at + 7 : at + 8] = _wire(flow, "nw_ttl")
    out[at + 8 : at + 40] = addresses = _wire(flow, "ipv6_src", "ipv6_dst")
    if s.NW_PROTO.get(flow) in (p.TCP, p.UDP, p.ICMPV6):
        covered = 16 if found.source_routed else 32  # then the checksum covers the final destination, not this one
        _adjust_transport(out, found, before[:covered], addresses[:covered])


def _write_neighbour_discovery(out: bytearray, found: Dissection, rewrite: Rewrite) -> None:
    message = out[found.transport : found.end]
    if len(message) < ND_BYTES:
        return

    def write(at: int, slot: s.Slot) -> None:
        place = slice(at, at + slot.width // 8)
        value = int.from_bytes(message[place]) & ~slot.get(rewrite.mask) | slot.get(rewrite.value)
        message[place] = value.to_bytes(slot.width // 8)

    write(4, s.SLOTS["nd_reserved"])
    write(8, s.SLOTS["nd_target"])
    for at, length in nd_options(message):
        if at == ND_BYTES:
            write(at, s.SLOTS["nd_options_type"])
        if length == 8 and message[at] in ND_LINK_SLOTS:  # only the first that has an address, by its new type
            write(at + 2, ND_LINK_SLOTS[message[at]])
            break
    words = slice(found.transport, found.transport + len(message) // 2 * 2)
    before = bytes(out[words])
    out[found.transport : found.end] = message
    _adjust_transport(out, found, before, bytes(out[words]))


def _write_ports(out: bytearray, found: Dissection, flow: int) -> None:
    at, protocol = found.transport, s.NW_PROTO.get(flow)
    if (found.eth_type, protocol) not in s.L4_BITS_BY_PROTOCOL:
        return
    new = _wire(flow, "tp_src", "tp_dst")
    if protocol in (p.ICMP, p.ICMPV6):
        new = new[1::2]
    if protocol == p.SCTP:
        set_sctp_ports(out, at, found.end, new)
    else:
        old = bytes(out[at : at + len(new)])
        out[at : at + len(new)] = new
        _adjust_transport(out, found, old, new)


def _adjust_transport(out: bytearray, found: Dissection, old: bytes, new: bytes) -> None:
    protocol = s.NW_PROTO.get(found.flow)
    offset, least = _CHECKSUMS[protocol]
    if old == new or not found.transport or found.end - found.transport < least:
        return
    at = found.transport + offset
    checksum = int.from_bytes(out[at : at + 2])
    if protocol != p.UDP:
        checksum = adjust(checksum, old, new)
    elif checksum:  # UDP's 0 means that there is none
        checksum = adjust(checksum, old, new) or 0xFFFF
    out[at : at + 2] = checksum.to_bytes(2)

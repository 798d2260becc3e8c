"""Applies a rewrite to a frame exactly as the datapath does, for the cases that it leaves to us."""

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.frame import Dissection, dissect
from p4vs._translation.checksums import adjust, crc32c_change
from p4vs._translation.replicas import Rewrite

# Where a protocol's checksum lies, and how much of its header must be there for an address change to reach it.
_CHECKSUMS = {p.TCP: (16, 20), p.UDP: (6, 8), p.ICMP: (2, 8), p.ICMPV6: (2, 4)}


def apply_rewrite(frame: bytes, rewrite: Rewrite) -> bytes:
    if rewrite.mask:
        frame = _write_fields(frame, rewrite)
    tags = b"".join(tpid.to_bytes(2) + tci.to_bytes(2) for tpid, tci in rewrite.push_vlans)
    pops = rewrite.pop_vlans and len(frame) >= 18 and int.from_bytes(frame[12:14]) in p.VLAN_TPIDS
    return frame[:12] + tags + frame[16 if pops else 12 :]


def _write_fields(frame: bytes, rewrite: Rewrite) -> bytes:
    found = dissect(frame)
    flow = found.flow & ~rewrite.mask | rewrite.value
    out = bytearray(frame)
    out[:12] = _wire(flow, "eth_dst", "eth_src")
    eth_type = s.ETH_TYPE.get(flow)
    if found.network and s.NW_PROTO.get(flow):
        if eth_type == p.ETH_ARP:
            at = found.network
            out[at + 6 : at + 28] = b"\0" + _wire(flow, "nw_proto", "arp_sha", "nw_src", "arp_tha", "nw_dst")
        elif eth_type in (p.ETH_IPV4, p.ETH_IPV6):
            (_write_ipv4 if eth_type == p.ETH_IPV4 else _write_ipv6)(out, found, flow)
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


def _write_ports(out: bytearray, found: Dissection, flow: int) -> None:
    at, protocol = found.transport, s.NW_PROTO.get(flow)
    if (s.ETH_TYPE.get(flow), protocol) not in s.L4_BITS_BY_PROTOCOL:
        return
    new = _wire(flow, "tp_src", "tp_dst")
    if protocol in (p.ICMP, p.ICMPV6):
        new = new[1::2]
    old = bytes(out[at : at + len(new)])
    out[at : at + len(new)] = new
    if protocol == p.SCTP:
        difference = (int.from_bytes(old) ^ int.from_bytes(new)).to_bytes(4).ljust(found.end - at, b"\0")
        checksum = int.from_bytes(out[at + 8 : at + 12], "little") ^ crc32c_change(difference)
        out[at + 8 : at + 12] = checksum.to_bytes(4, "little")
    else:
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

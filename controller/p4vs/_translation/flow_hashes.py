"""The sets of fields that `multipath`, `bundle` and select groups hash. Each pins what it reads."""

from collections.abc import Callable
from functools import partial

from p4vs._flow import fields as f
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._translation import hashes
from p4vs._translation.packet import Packet

_ADDRESS_SLOTS = {p.ETH_IPV4: "nw", p.ETH_IPV6: "ipv6"}
_VID = p.TCI_VID << s.VLAN_TCI.offset


def _bytes_of(packet: Packet, *names: str) -> bytes:
    """The slots, all of one width, combined by exclusive or."""
    combined = 0
    for slot in (s.SLOTS[name] for name in names):
        combined ^= slot.get(packet.read(slot.mask))
    return combined.to_bytes(s.SLOTS[names[0]].width // 8)


def _addresses(packet: Packet, *ends: str) -> bytes:
    family = _ADDRESS_SLOTS.get(s.ETH_TYPE.get(packet.read(s.ETH_TYPE.mask)))
    return _bytes_of(packet, *(f"{family}_{end}" for end in ends)) if family else b""


def _type_and_vlans(packet: Packet) -> bytes:
    packet.tags()
    vids = s.VLAN_TCI.get(packet.read(_VID)) ^ packet.inner_tag.vid
    packet.pin(packet.inner_tag.own & _VID)
    return _bytes_of(packet, "eth_type") + vids.to_bytes(2)


def _eth_src(packet: Packet, basis: int) -> int:
    return hashes.lookup3(_bytes_of(packet, "eth_src"), basis)


def _one_address(end: str, packet: Packet, basis: int) -> int:
    address = _addresses(packet, end)
    return hashes.lookup3(address, basis) if address else basis


def _symmetric_l3(packet: Packet, basis: int) -> int:
    addresses = _addresses(packet, "src", "dst").ljust(16, b"\0")
    return hashes.lookup3(addresses + _bytes_of(packet, "eth_type") + bytes(2), basis)


def _symmetric_l4(packet: Packet, basis: int) -> int:
    addresses = _addresses(packet, "src", "dst")
    protocol = _bytes_of(packet, "nw_proto") if addresses else b"\0"
    ports = _bytes_of(packet, "tp_src", "tp_dst") if protocol[0] in (p.TCP, p.SCTP) else bytes(2)
    stations = _bytes_of(packet, "eth_src", "eth_dst")
    data = addresses.ljust(16, b"\0") + _type_and_vlans(packet) + ports + stations + protocol
    return hashes.lookup3(data + bytes(3), basis)


def _symmetric_l3l4(with_ports: tuple[int, ...], packet: Packet, basis: int) -> int:
    if data := _addresses(packet, "src", "dst"):
        protocol = _bytes_of(packet, "nw_proto")
        data += protocol + bytes(3)
        if protocol[0] in with_ports and not packet.flow & s.FRAG_ANY:
            data += _bytes_of(packet, "tp_src", "tp_dst")
    else:
        data = _type_and_vlans(packet) + _bytes_of(packet, "eth_src", "eth_dst")
    return hashes.murmur(hashes.words_of(data), basis, basis)


FLOW_HASHES: dict[str, Callable[[Packet, int], int]] = {
    "eth_src": _eth_src,
    "nw_src": partial(_one_address, "src"),
    "nw_dst": partial(_one_address, "dst"),
    "symmetric_l3": _symmetric_l3,
    "symmetric_l4": _symmetric_l4,
    "symmetric_l3l4": partial(_symmetric_l3l4, (p.TCP, p.SCTP)),
    "symmetric_l3l4+udp": partial(_symmetric_l3l4, (p.TCP, p.SCTP, p.UDP)),
}


def hash_fields(packet: Packet, fields: tuple[tuple[f.Field, int], ...], parameter: int) -> int:
    """For `selection_method=hash`."""
    state = hashes.of_bytes(parameter.to_bytes(8, "little"), 0)
    for field, mask in sorted(fields, key=lambda each: f.FIELDS.index(each[0])):
        if packet.meets(field.prerequisite):
            data = packet.read_field(field, mask).to_bytes(field.text_width // 8)
            state = hashes.of_bytes(data, state)
            if field.option is not None:
                state = hashes.of_truth(bool(packet.read(field.implied_mask)), state)
    return state

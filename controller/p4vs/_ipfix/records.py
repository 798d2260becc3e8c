"""What a flow record holds, as IANA's information elements, and the messages that carry records."""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.port_numbers import NONE
from p4vs._translation.samples import SamplePoint

_VERSION, _TEMPLATE_SET = 10, 2
_HEADER, _SET_HEADER = struct.Struct("!HHIII"), struct.Struct("!HH")
MOST_MESSAGE_BYTES = 1200  # within IPv6's least MTU


class Element(NamedTuple):
    number: int
    size: int
    slot: str = ""  # that has its value


_PLACE = (
    Element(138, 4),  # observationPointId
    Element(61, 1),  # flowDirection
    Element(10, 4),  # ingressInterface
    Element(14, 4),  # egressInterface
    Element(256, 2),  # ethernetType
    Element(58, 2),  # vlanId
)
_LINK = (Element(56, 6, "eth_src"), Element(80, 6, "eth_dst"))
_IP = (Element(4, 1, "nw_proto"), Element(5, 1, "nw_tos"), Element(192, 1, "nw_ttl"))
_IPV4 = (*_LINK, *_IP, Element(8, 4, "nw_src"), Element(12, 4, "nw_dst"))
_IPV6 = (*_LINK, *_IP, Element(27, 16, "ipv6_src"), Element(28, 16, "ipv6_dst"), Element(31, 4, "ipv6_label"))
_PORTS = (Element(7, 2, "tp_src"), Element(11, 2, "tp_dst"))
_COUNTS = (
    Element(152, 8),  # flowStartMilliseconds
    Element(153, 8),  # flowEndMilliseconds
    Element(2, 8),  # packetDeltaCount
    Element(352, 8),  # layer2OctetDeltaCount
)
_IP_COUNTS = (*_COUNTS, Element(1, 8), Element(6, 2))  # octetDeltaCount and tcpControlBits


class Template(NamedTuple):
    number: int
    key: tuple[Element, ...]
    counts: tuple[Element, ...]

    def __bytes__(self) -> bytes:
        elements = (*_PLACE, *self.key, *self.counts)
        return b"".join(_SET_HEADER.pack(*pair) for pair in ((self.number, len(elements)), *(e[:2] for e in elements)))


def _icmp(type_element: int) -> tuple[Element, ...]:
    return Element(type_element, 1, "tp_src"), Element(type_element + 1, 1, "tp_dst")


_NOT_IP = Template(256, _LINK, _COUNTS)
_TEMPLATES = {  # by the Ethernet type, and whether it is ICMP
    (p.ETH_IPV4, False): Template(257, (*_IPV4, *_PORTS), _IP_COUNTS),
    (p.ETH_IPV4, True): Template(258, (*_IPV4, *_icmp(176)), _IP_COUNTS),
    (p.ETH_IPV6, False): Template(259, (*_IPV6, *_PORTS), _IP_COUNTS),
    (p.ETH_IPV6, True): Template(260, (*_IPV6, *_icmp(178)), _IP_COUNTS),
}
_ICMP_OF = {p.ETH_IPV4: p.ICMP, p.ETH_IPV6: p.ICMPV6}

# Packets that agree in these share a record.
KEY_BITS = s.bits_of("in_port", "eth_type", "vlan_tci", *{each.slot for each in (*_IPV4, *_IPV6, *_PORTS)})


class Counts(NamedTuple):
    start: int  # milliseconds since 1970
    end: int
    packets: int
    frame_bytes: int
    ip_bytes: int
    tcp_flags: int


Record = tuple[Template, bytes]


def _packed(elements: Iterable[Element], values: Iterable[int]) -> bytes:
    return b"".join(value.to_bytes(each.size) for each, value in zip(elements, values, strict=False))


def record(point: SamplePoint, flow: int, counts: Counts) -> Record:
    eth_type = s.ETH_TYPE.get(flow)
    template = _TEMPLATES.get((eth_type, s.NW_PROTO.get(flow) == _ICMP_OF.get(eth_type)), _NOT_IP)
    out_port, vlan = 0 if point.out_port == NONE else point.out_port, s.VLAN_TCI.get(flow) & p.TCI_VID
    place = _packed(_PLACE, (point.point, point.is_egress, s.IN_PORT.get(flow), out_port, eth_type, vlan))
    key = _packed(template.key, (s.SLOTS[each.slot].get(flow) for each in template.key))
    return template, place + key + _packed(template.counts, counts)


def _set(number: int, content: bytes) -> bytes:
    return _SET_HEADER.pack(number, _SET_HEADER.size + len(content)) + content


def bodies(records: Iterable[Record]) -> Iterator[tuple[bytes, int]]:
    """Each with its number of records. Each starts with its template, so a collector needs no earlier message."""
    for template, group in groupby(sorted(records), lambda each: each[0]):
        head, data = _set(_TEMPLATE_SET, bytes(template)), [content for _, content in group]
        most = (MOST_MESSAGE_BYTES - _HEADER.size - len(head) - _SET_HEADER.size) // len(data[0])
        for start in range(0, len(data), most):
            some = data[start : start + most]
            yield head + _set(template.number, b"".join(some)), len(some)


def message(body: bytes, seconds: int, sequence: int, domain: int) -> bytes:
    return _HEADER.pack(_VERSION, _HEADER.size + len(body), seconds, sequence % (1 << 32), domain) + body

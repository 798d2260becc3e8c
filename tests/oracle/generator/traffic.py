"""Traffic that finds a wrong cache: repeats, near twins of earlier packets, replies, and hosts that move."""

from dataclasses import replace
from random import Random

from tests.oracle.case import Arrival
from tests.oracle.generator.fields import ADVERT, ETHERNET, HEADER_FIELDS, HOSTS, KINDS, SOLICIT, TAGS, is_ip
from tests.oracle.generator.packets import FIRST_FRAGMENT, LATER_FRAGMENT, Packet
from tests.support.random_pipelines import random_frame

NAT_ADDRESSES = {"ip": 0xC6336401, "ipv6": 0x20010DB8FFFF << 80 | 1}
NAT_PORT = 8080
SIZES = (0, 1, 18, 18, 46, 47, 150)
# Timeouts are 2 s from any sum of pauses, since the two switches may expire a rule a second apart.
TIMEOUTS = (6, 10, 30)
_PAUSES = (4, 4, 4, 8, 20, 400)

_KINDS = ("tcp",) * 4 + ("udp", "udp", "icmp", "tcp6", "udp6", "icmp6", "arp", "arp")
_RARE_KINDS = ("", "ip", "ipv6", "sctp", "sctp6", "rarp")
_TRACKED_KINDS = ("tcp", "tcp", "udp", "udp", "icmp", "tcp6", "udp6", "icmp6", "arp")
_FIN_OR_RST = 0x05
_TPIDS = (0x8100, 0x8100, 0x88A8)
_ENDS = [(f"{name}_src", f"{name}_dst") for name in ("eth", "ip", "ipv6", "tcp", "udp", "sctp")]
_ANSWERS = {"tcp_flags": {0x02: 0x12, 0x12: 0x10}, "icmp_type": {8: 0}, "icmpv6_type": {128: 129}}


class Traffic:
    def __init__(self, rng: Random, features: frozenset[str], ports: list[int]) -> None:
        self._rng, self._features, self._ports = rng, features, ports
        self._connections = 0
        self.samples = [self._fresh() for _ in range(rng.randint(3, 8))]  # what the rules are written for

    def arrivals(self, count: int) -> list[Arrival]:
        rng, packets, second = self._rng, list(self.samples), 0
        arrivals = []
        for _ in range(count):
            # A FIN or RST may cut a timeout to less than the rule's age, and only a pause settles when that goes.
            closing = packets[-1].kind.startswith("tcp") and packets[-1].values["tcp_flags"] & _FIN_OR_RST
            if "time" in self._features and arrivals and (closing or rng.random() < 0.05):
                second += rng.choice(_PAUSES)
            if "damage" in self._features and rng.random() < 0.2:
                arrivals.append(Arrival(second, rng.choice(self._ports), self._damaged()))
                continue
            earlier = rng.choice(rng.choice((self.samples, packets, packets[-4:])))
            change = rng.choices((lambda same: same, self._twin, self._reply, self._moved), (5, 9, 3, 2))[0]
            packets.append(packet := change(earlier))
            arrivals.append(Arrival(second, packet.port, packet.frame()))
        return arrivals

    def _damaged(self) -> bytes:
        frame = bytearray(random_frame(self._rng, like_ovs=True))
        # Whether NORMAL keeps a tag's DEI bit depends on the order in which Open vSwitch happens to hold its ports.
        for at in (12, 16) if "normal" in self._features else ():
            if len(frame) > at + 2 and int.from_bytes(frame[at : at + 2]) in _TPIDS:
                frame[at + 2] &= ~0x10
        if "mpls" in self._features and int.from_bytes(frame[12:14]) < 0x600:
            frame[12:14] = b"\x88\xcc"  # Open vSwitch cannot restore an 802.3 length that a clone's label overwrote
        return bytes(frame)

    def _kind(self) -> str:
        rng = self._rng
        if "ct" in self._features:
            return rng.choice(_TRACKED_KINDS)
        if "nd" in self._features and rng.random() < 0.4:
            return rng.choice((SOLICIT, ADVERT))
        return rng.choice(_KINDS if rng.random() < 0.75 else _RARE_KINDS)

    def _tags(self) -> tuple[tuple[int, int], ...]:
        rng = self._rng
        count = rng.choices(range(4), (8, 8, 5, 1) if self._features & {"vlan", "normal"} else (12, 4, 0, 0))[0]
        return tuple((rng.choice(_TPIDS), rng.choice(TAGS)) for _ in range(count))

    def _labels(self) -> int:
        return self._rng.choices(range(5), (8, 8, 3, 2, 1))[0] if "mpls" in self._features else 0

    def _fragment(self) -> str:
        if "ct" in self._features:
            return ""  # the tracker would hold it back
        return self._rng.choices(("", FIRST_FRAGMENT, LATER_FRAGMENT), (14, 1, 1))[0]

    def _fresh(self) -> Packet:
        rng = self._rng
        values = {name: field.draw(rng) for name, field in HEADER_FIELDS.items()} | {"eth_src": rng.choice(HOSTS)}
        if "ct" in self._features:
            values |= {"tcp_flags": 0x02, "icmp_type": 8, "icmp_code": 0, "icmpv6_type": 128, "icmpv6_code": 0}
        label_kind = rng.choice(("mpls", "mpls", "mplsm"))
        shape = (self._tags(), self._labels(), label_kind, self._fragment(), rng.choice(SIZES))
        return self._own_connection(Packet(rng.choice(self._ports), self._kind(), values, *shape))

    def _own_connection(self, packet: Packet) -> Packet:
        """Under NAT no two connections share a port, since each switch settles a collision in its own way."""
        if "nat" not in self._features:
            return packet
        self._connections += 1
        number = 20000 + self._connections
        return replace(packet, values=packet.values | {"tcp_src": number, "udp_src": number}, echo_id=number)

    def _twin(self, packet: Packet) -> Packet:
        rng = self._rng
        if rng.random() < 0.3:
            shapes = {"tags": self._tags(), "labels": self._labels(), "fragment": self._fragment()}
            name, value = rng.choice([*shapes.items(), ("size", rng.choice(SIZES)), ("kind", self._kind())])
            return replace(packet, **{name: value})
        if packet.tags and rng.random() < 0.15:
            tags, at = list(packet.tags), rng.randrange(len(packet.tags))
            tags[at] = (tags[at][0], tags[at][1] ^ 1 << rng.choice((0, 1, 2, 11, 13, 15)))
            return replace(packet, tags=tuple(tags))
        field = rng.choice(ETHERNET + KINDS[packet.kind].fields + KINDS[packet.outer_kind].fields)
        flipped = packet.values[field.name] ^ 1 << rng.randrange(field.width)
        twin = replace(packet, values=packet.values | {field.name: rng.choice((flipped, field.draw(rng)))})
        if "nat" in self._features:
            twin.values["tcp_flags"] &= ~_FIN_OR_RST  # Open vSwitch gives a reopened connection another port
        return self._own_connection(twin) if field.name.endswith(("_src", "_dst")) else twin

    def _reply(self, packet: Packet) -> Packet:
        rng, values = self._rng, dict(packet.values)
        if "nat" in self._features and is_ip(packet.kind) and rng.random() < 0.7:
            end = rng.choice(("src", "dst"))
            values |= {f"{name}_{end}": address for name, address in NAT_ADDRESSES.items()}
            if end == "dst" and rng.random() < 0.5:
                values |= {"tcp_dst": NAT_PORT, "udp_dst": NAT_PORT}
        for source, destination in _ENDS:
            values[source], values[destination] = values[destination], values[source]
        values |= {name: answers.get(values[name], values[name]) for name, answers in _ANSWERS.items()}
        return replace(packet, values=values, port=rng.choice(self._ports))

    def _moved(self, packet: Packet) -> Packet:
        """A later repeat of the packet moves its host back."""
        return replace(packet, port=self._rng.choice(self._ports))

"""Seeded generators of rule files and of frames. Both draw on the same few values, so that they meet."""

import struct
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address
from random import Random

PORTS = (1, 2, 3, 4)
PORTS_TEXT = "".join(f"{number} p{number} dummy\n" for number in PORTS)

MACS = (0x020000000001, 0x020000000002, 0x01005E000001, 0xFFFFFFFFFFFF)
IPV4S = (0x0A000001, 0x0A000002, 0x0A010305, 0x0A010405, 0xC0A80001)
IPV6S = tuple(int(IPv6Address(text)) for text in ("2001:db8::1", "2001:db8::2", "2001:db8:1::5", "fe80::1"))
L4_PORTS = (0, 3, 53, 80, 443, 40000)
VIDS = (0, 7, 100)
TTLS = (0, 1, 2, 64, 64, 64)
ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132

_KINDS = ("", "", "", "ip", "ip", "tcp", "tcp", "udp", "sctp", "icmp", "ipv6", "tcp6", "udp6", "icmp6", "arp", "rarp")
_WIDTHS = {"mac": 48, "ipv4": 32, "ipv6": 128, "port": 16, "byte": 8, "label": 20, "register": 32}
_POOLS = {"mac": MACS, "ipv4": IPV4S, "ipv6": IPV6S, "port": L4_PORTS, "byte": (0, 3, 8, 64), "label": (0, 5)}


def random_rules(rng: Random, count: int = 40, tables: int = 4, *, legacy: bool = False) -> str:
    """Rules on `PORTS` that mean the same to us and to Open vSwitch when it loads them as OpenFlow 1.5.

    With `legacy`, they are for OpenFlow 1.0 instead: actions may lack prerequisites, and there is
    no push_vlan, write_metadata or masked set_field.
    """
    lines = [_RuleMaker(rng, rng.randrange(tables), tables, legacy).rule() for _ in range(count)]
    for table in range(tables):  # so that most packets get somewhere
        onward = f"goto_table:{table + 1}" if table + 1 < tables else "flood"
        lines.append(f"table={table},priority=0,actions={onward}")
    return "\n".join(lines) + "\n"


def copying_rules(rng: Random, count: int = 20, tables: int = 4) -> str:
    """Rules that mostly copy whole fields, swap them and count the TTL down, and then match on the result."""
    lines = [_CopyingRuleMaker(rng, rng.randrange(tables), tables, legacy=False).rule() for _ in range(count)]
    lines += (f"table={table},priority=0,actions=goto_table:{table + 1}" for table in range(tables))
    return "\n".join([*lines, f"table={tables},actions=flood\n"])


def _text(form: str, value: int) -> str:
    if form == "mac":
        return value.to_bytes(6).hex(":")
    return str(IPv4Address(value) if form == "ipv4" else IPv6Address(value) if form == "ipv6" else value)


class _RuleMaker:
    def __init__(self, rng: Random, table: int, tables: int, legacy: bool) -> None:
        self.rng, self.table, self.tables, self.legacy = rng, table, tables, legacy
        self.kind = rng.choice(_KINDS)
        self.is_ip = self.kind not in ("", "arp", "rarp")
        self.is_ipv6 = self.kind.endswith("6")
        self.has_ports = self.kind.rstrip("6") in ("tcp", "udp", "sctp")
        self.tags = 0  # how many ovs-ofctl can see that the packet has
        self.tags_are_certain = True
        self.fields = self._maskable_fields()

    def _maskable_fields(self) -> dict[str, str]:
        fields = {"eth_src": "mac", "eth_dst": "mac", "reg0": "register", "reg1": "register"}
        if self.is_ipv6:
            fields |= {"ipv6_src": "ipv6", "ipv6_dst": "ipv6", "ipv6_label": "label"}
        elif self.is_ip:
            fields |= {"ip_src": "ipv4", "ip_dst": "ipv4"}
        elif self.kind:
            fields |= {"arp_spa": "ipv4", "arp_tpa": "ipv4", "arp_sha": "mac", "arp_tha": "mac"}
        if self.has_ports:
            fields |= {f"{self.kind.rstrip('6')}_{end}": "port" for end in ("src", "dst")}
        return fields

    def _exact_fields(self) -> dict[str, Sequence[int]]:
        if not self.is_ip:
            return {"arp_op": (1, 2)} if self.kind else {}
        fields: dict[str, Sequence[int]] = {"nw_ttl": (1, 63, 64), "ip_dscp": (0, 8), "nw_ecn": (0, 1)}
        if self.kind.startswith("icmp"):
            name = "icmpv6" if self.is_ipv6 else "icmp"
            fields |= {f"{name}_type": (0, 3, 8), f"{name}_code": (0, 3)}
        return fields

    def _value(self, form: str, masked: bool = False) -> str:
        rng, width = self.rng, _WIDTHS[form]
        value = rng.choice(_POOLS.get(form, (0, 1, 2, 3)))
        if not masked or rng.random() < 0.4:
            return _text(form, value)
        mask = (1 << width) - (1 << rng.randrange(width)) if rng.random() < 0.8 else rng.getrandbits(width) | 1
        if form == "ipv6":
            mask |= 0xF << 124  # ovs-ofctl cannot read a mask that starts with a digit
        return f"{_text(form, value & mask)}/{_text(form, mask)}"

    def rule(self) -> str:
        terms = [f"table={self.table}", f"priority={self.rng.randrange(1, 12)}", self.kind, *self._match()]
        actions = [action for _ in range(self.rng.randrange(5)) if (action := self._action())]
        if self.rng.random() < 0.6:
            actions.append(self._output())
        if not self.legacy and self.rng.random() < 0.15:
            actions.append(f"write_metadata:{self.rng.randrange(3)}{self.rng.choice(('', '/1'))}")
        if self.table + 1 < self.tables and self.rng.random() < 0.6:
            actions.append(f"goto_table:{self.rng.randrange(self.table + 1, self.tables)}")
        return f"{','.join(filter(None, terms))},actions={','.join(actions) or 'drop'}"

    def _match(self) -> list[str]:
        rng = self.rng
        terms = [f"{name}={self._value(form, True)}" for name, form in self.fields.items() if rng.random() < 0.17]
        terms += [f"{name}={rng.choice(pool)}" for name, pool in self._exact_fields().items() if rng.random() < 0.1]
        options = [f"in_port={rng.choice(PORTS)}", f"metadata={rng.randrange(3)}{rng.choice(('', '', '/1'))}"]
        if self.is_ip:
            options.append(f"nw_frag={rng.choice(('no', 'yes', 'first', 'not_later'))}")
        if self.kind in ("ip", "ipv6"):
            options.append(rng.choice(("nw_proto=0", "nw_proto=44", "nw_frag=later")))
        if self.kind.startswith("tcp"):
            options.append(f"tcp_flags={rng.choice(('+ack', '+syn-ack', '-psh', 'syn'))}")
        terms += [option for option in options if rng.random() < 0.15]
        if rng.random() < 0.25:
            self.tags = 1
            terms.append(rng.choice((f"dl_vlan={rng.choice(VIDS)}", "dl_vlan_pcp=3", "vlan_tci=0x1000/0x1000")))
        elif rng.random() < 0.1:
            terms.append(rng.choice(("vlan_tci=0/0x1000", "dl_vlan=0xffff")))
        return terms

    def _action(self) -> str:
        makers = (self._output, self._write, self._write, self._move, self._modify, self._vlan, self._control)
        return self.rng.choice(makers)()

    def _output(self) -> str:
        special = ("in_port", "flood", "all", "output:9", "output:reg0[0..2]", "output:eth_dst[0..1]")
        return self.rng.choice(special) if self.rng.random() < 0.25 else f"output:{self.rng.choice(PORTS)}"

    def _subfield(self, width: int) -> str:
        widths = {name: _WIDTHS[form] for name, form in self.fields.items()}
        widths |= {"nw_ttl": 8, "nw_tos": 8} if self.is_ip else {}
        name = self.rng.choice(list(widths))
        start = self.rng.choice((0, self.rng.randrange(widths[name] - width + 1)))
        return f"{name}[{start}..{start + width - 1}]"

    def _write(self) -> str:
        rng, exact = self.rng, self._exact_fields()
        if exact and rng.random() < 0.3:
            name = rng.choice(list(exact))
            return f"set_field:{rng.choice(exact[name])}->{name}"
        if rng.random() < 0.3:
            width = rng.randrange(1, 9)
            subfield = self._subfield(width)
            return "" if subfield.startswith("nw_") else f"load:{rng.getrandbits(width)}->{subfield}"
        name = rng.choice(list(self.fields))
        return f"set_field:{self._value(self.fields[name], not self.legacy)}->{name}"

    def _move(self) -> str:
        width = self.rng.randrange(1, 9)
        source = self._subfield(width) if self.rng.random() < 0.8 else f"vlan_tci[0..{width - 1}]"
        return f"move:{source}->{self._subfield(width)}"

    def _modify(self) -> str:
        rng, end = self.rng, self.rng.choice(("src", "dst"))
        options = [f"mod_dl_{end}:{self._value('mac')}"]
        if self.is_ip:
            options += [f"mod_nw_ttl:{rng.choice(TTLS)}", f"mod_nw_ecn:{rng.randrange(4)}"]
        if self.is_ip or self.legacy:
            options += ["dec_ttl", "dec_ttl", f"mod_nw_tos:{rng.choice((0, 32))}"]
        if (self.is_ip and not self.is_ipv6) or self.legacy:
            options.append(f"mod_nw_{end}:{self._value('ipv4')}")
        if self.has_ports or self.legacy:
            options.append(f"mod_tp_{end}:{self._value('port')}")
        return rng.choice(options)

    def _vlan(self) -> str:
        rng, vid = self.rng, self.rng.choice(VIDS)
        changes = (f"mod_vlan_vid:{vid}", f"mod_vlan_pcp:{rng.choice((0, 3))}")
        if self.legacy:
            return rng.choice((*changes, "strip_vlan"))
        if self.tags < 2 and (not self.tags or rng.random() < 0.3):
            self.tags += 1
            return f"push_vlan:{rng.choice(('0x8100', '0x88a8'))}" + rng.choice(("", f",mod_vlan_vid:{vid}"))
        if rng.random() < 0.4 or not self.tags_are_certain:
            self.tags -= 1
            return "pop_vlan"
        return rng.choice((*changes, f"set_field:{vid | 0x1000}->vlan_vid", "move:reg0[0..3]->vlan_tci[0..3]"))

    def _control(self) -> str:
        rng = self.rng
        if rng.random() < 0.25:
            return rng.choice(("exit", "note:01.02", f"set_field:{rng.choice(PORTS)}->in_port", "load:0->in_port[]"))
        table = rng.randrange(self.tables) if rng.random() < 0.05 else self.table + 1
        self.tags_are_certain = False
        return f"resubmit({rng.choice(('', '', *PORTS))},{table})"


class _CopyingRuleMaker(_RuleMaker):
    def _exact_fields(self) -> dict[str, Sequence[int]]:
        """Not ARP's opcode: Open vSwitch cannot put a 0 back there after a clone."""
        return super()._exact_fields() if self.is_ip else {}

    def _match(self) -> list[str]:
        terms = [term for term in super()._match() if self.rng.random() < 0.4]
        if self.rng.random() < 0.2:
            terms.append(
                f"reg2={self.rng.choice(IPV4S) & (mask := self.rng.choice((0xFFFFFFFF, 0xFFFF0000, 3)))}/{mask}"
            )
        return terms

    def _action(self) -> str:
        makers = (self._output, self._write, self._move, self._copy, self._copy, self._copy, self._hop, self._clone)
        return self.rng.choice(makers)()

    def _hop(self) -> str:
        return "dec_ttl" if self.is_ip else ""

    def _clone(self) -> str:
        return f"clone({self._copy()},{self._hop() or self._copy()},{self._output()})"

    def _copy(self) -> str:
        rng = self.rng
        form = rng.choice([form for form in self.fields.values() if form not in ("register", "label")])
        names = [f"{name}[]" for name in self.fields if self.fields[name] == form]
        one, other = rng.sample(names, 2)
        register = "xxreg0[]" if form == "ipv6" else f"xreg1[{64 - _WIDTHS[form]}..63]"  # it starts with reg2
        return rng.choice(
            (
                f"move:{one}->{other}",
                f"move:{one}->{register}",
                f"move:{register}->{one}",
                f"move:{one}->{register},move:{other}->{one},move:{register}->{other}",
                f"push:{one},push:{other},pop:{one},pop:{other}",
                f"push:{one},{self._write() or self._output()},{self._output()},pop:{one}",
                f"push:{one}",
                f"pop:{one}",
            )
        )


def random_frame(rng: Random, *, like_ovs: bool = False) -> bytes:
    """A frame of 14 bytes or more; about one in five is damaged. Checksums are arbitrary.

    `like_ovs` leaves out the frames that we rewrite differently on purpose: later fragments with
    room for a checksum, IPv6 fragments that are the whole packet, routing headers with segments
    left, and malformed ARP, which Open vSwitch 3.1 rewrites even past the end of the frame.
    """
    return _FrameMaker(rng, like_ovs).frame()


def random_traffic(rng: Random, count: int, *, like_ovs: bool = False) -> list[tuple[int, bytes]]:
    return [(rng.choice(PORTS), random_frame(rng, like_ovs=like_ovs)) for _ in range(count)]


class _FrameMaker:
    def __init__(self, rng: Random, like_ovs: bool) -> None:
        self.rng, self.like_ovs = rng, like_ovs

    def near(self, pool: Sequence[int], size: int) -> bytes:
        flip = 1 << self.rng.randrange(size * 8) if self.rng.random() < 0.25 else 0
        return (self.rng.choice(pool) ^ flip).to_bytes(size)

    def usually(self, usual: int, *others: int) -> int:
        return usual if self.rng.random() < 0.95 else self.rng.choice(others)

    def frame(self) -> bytes:
        rng = self.rng
        eth_type, payload = rng.choices((self.ipv4, self.ipv6, self.arp, self.other), (9, 6, 3, 1))[0]()
        frame = self.near(MACS, 6) + self.near(MACS, 6)
        for _ in range(rng.choices((0, 1, 2), (13, 6, 1))[0]):
            tci = rng.choice(VIDS) | rng.choice((0, 0, 3 << 13)) | self.usually(0, 0x1000)
            frame += struct.pack("!HH", rng.choice((0x8100, 0x8100, 0x88A8)), tci)
        if rng.random() < 0.06:
            frame += struct.pack(
                "!HBBB3s", len(payload) + 8, 0xAA, 0xAA, 3, rng.choice((b"\0\0\0",) * 3 + (b"\0\0\1",))
            )
        frame += eth_type.to_bytes(2) + payload
        if rng.random() < 0.06 and not (self.like_ovs and eth_type == 0x0806):
            return frame[: rng.randint(14, len(frame))]
        return frame + rng.randbytes(rng.choice((0, 0, 1, 6, 20)))

    def other(self) -> tuple[int, bytes]:
        return self.rng.choice((0x88CC, 0x0600, 0x05FF, 0x0020, 0x8100)), self.rng.randbytes(self.rng.randrange(40))

    def arp(self) -> tuple[int, bytes]:
        hardware = 1 if self.like_ovs else self.usually(1, 6)
        header = struct.pack("!HHBBH", hardware, 0x0800, 6, 4, self.usually(self.rng.choice((1, 2)), 0, 0x101))
        addresses = b"".join(self.near(MACS, 6) + self.near(IPV4S, 4) for _ in range(2))
        return self.rng.choice((0x0806, 0x0806, 0x8035)), header + addresses

    def transport(self, protocol: int) -> bytes:
        rng = self.rng
        ports, data = self.near(L4_PORTS, 2) + self.near(L4_PORTS, 2), rng.randbytes(rng.randrange(12))
        checksum = self.usually(rng.getrandbits(16), 0, 0xFFFF if not self.like_ovs else 1)
        if protocol == TCP:
            options = rng.randbytes(rng.choice((0, 0, 4, 12)))
            control = self.usually(5 + len(options) // 4, 4, 15) << 12 | rng.choice((0x02, 0x10, 0x12, 0x18, 0x910))
            header = ports + rng.randbytes(8) + struct.pack("!HHHH", control, 4096, checksum, 0) + options
        elif protocol == UDP:
            header = ports + struct.pack("!HH", 8 + len(data), rng.choice((0, checksum, checksum)))
        elif protocol in (ICMP, ICMPV6):
            header = struct.pack("!BBHI", rng.choice((0, 3, 8, 128)), rng.choice((0, 3)), checksum, 1)
        else:
            header = ports + rng.randbytes(8)
        segment = header + data
        return segment[: self.usually(len(segment), *range(len(header)))]

    def protocol(self, icmp: int) -> int:
        return self.usually(self.rng.choice((TCP, TCP, TCP, UDP, UDP, SCTP, icmp)), 0, 47, ICMP, ICMPV6)

    def ipv4(self) -> tuple[int, bytes]:
        rng, protocol = self.rng, self.protocol(ICMP)
        fragment = rng.choices((0, 0x4000, 0x2000, 0x2003, 0x0003), (12, 4, 2, 1, 1))[0]
        payload = self.transport(protocol)[: 3 if fragment & 0x1FFF and self.like_ovs else None]
        options = rng.choices((b"", b"\1" * 4, b"\1" * 40), (12, 2, 1))[0]
        length = 20 + len(options) + len(payload)
        first_byte = self.usually(0x45 + len(options) // 4, 0x44, 0x4F, 0x65 + len(options) // 4)
        header = struct.pack("!BBHH", first_byte, rng.choice((0, 0, 32, 33)), self.usually(length, 19, length + 30), 1)
        header += struct.pack("!HBBH", fragment, rng.choice(TTLS), protocol, rng.randrange(1, 0xFFFF))
        return 0x0800, header + self.near(IPV4S, 4) + self.near(IPV4S, 4) + options + payload

    def ipv6(self) -> tuple[int, bytes]:
        rng, protocol = self.rng, self.protocol(ICMPV6)
        protocol = protocol or (59 if self.like_ovs else 0)  # 0 would make an extension header of the payload
        payload = self.transport(protocol)
        for _ in range(rng.choices(range(7), (16, 5, 2, 1, 1, 1, 1))[0]):
            protocol, payload = self.extension(protocol, payload)
        first_word = 6 << 28 | rng.choice((0, 0, 32, 33)) << 20 | rng.choice((0, 5))
        length = self.usually(len(payload), len(payload) + 30, rng.randint(0, len(payload)))
        header = struct.pack("!IHBB", first_word, length, protocol, rng.choice(TTLS))
        return 0x86DD, header + self.near(IPV6S, 16) + self.near(IPV6S, 16) + payload

    def extension(self, following: int, payload: bytes) -> tuple[int, bytes]:
        rng = self.rng
        kind, extra = rng.choice((0, 43, 44, 44, 51, 60)), rng.choice((0, 0, 1, 2))
        if kind == 44:
            offset_and_flags = rng.choice((1 if self.like_ovs else 0, 1, 1, 24, 25))
            header = struct.pack("!BBHI", following, 0, offset_and_flags, 7)
            return kind, header + payload[: 3 if offset_and_flags > 7 and self.like_ovs else None]
        segments_left = rng.choice((0, 1)) if kind == 43 and not self.like_ovs else 0
        header = struct.pack("!BBBB4x", following, extra, 0, segments_left)
        return kind, header + bytes(extra * (4 if kind == 51 else 8)) + payload

"""Rules, and minimum-size frames for them. Frames come in on port 1 and leave by ports 2 and 3."""

import struct
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from random import Random

# Table 1 of Pfaff et al., "The Design and Implementation of Open vSwitch", NSDI 2015.
PAPER_RULES = """\
priority=40,arp,actions=output:2
priority=30,ip,nw_dst=11.1.0.0/16,actions=output:2
priority=20,tcp,nw_dst=9.1.1.1,tp_src=10,tp_dst=10,actions=drop
priority=10,ip,nw_dst=9.1.1.0/24,actions=output:3
"""
FIREWALL_RULES = """\
ip,actions=ct(zone=1,table=1)
table=1,tcp,tp_dst=443,ct_state=+trk+new,actions=ct(commit,zone=1)
table=1,ip,ct_state=+trk+est-rpl,actions=output:2
table=1,ip,ct_state=+trk+est+rpl,actions=output:3
"""
CONNECTIONS = 32_768
_HOST, _FIRST_CLIENT = IPv4Address("192.0.2.1"), IPv4Address("10.0.0.0")
_ROUTES, _NEXT_HOPS = 4096, 32


@dataclass(frozen=True)
class Workload:
    rules: str
    frames: list[bytes]


def _checksum(words: bytes) -> bytes:
    return (-int.from_bytes(words) % 0xFFFF).to_bytes(2)


def tcp_frame(
    destination: IPv4Address, source_port: int, destination_port: int, *, source: IPv4Address = _HOST, size: int = 64
) -> bytes:
    """Data from sequence number 1, which acknowledges the start of the other side's. The size counts the FCS."""
    addresses = source.packed + destination.packed
    ipv4 = struct.pack("!BxH4xBB", 0x45, size - 18, 64, 6)
    tcp = struct.pack("!HHIIBBH", source_port, destination_port, 1, 1, 0x50, 0x10, 4096)
    tcp += _checksum(addresses + struct.pack("!HH", 6, size - 38) + tcp) + bytes(size - 56)
    return bytes.fromhex("020000000002 020000000001 0800") + ipv4 + _checksum(ipv4 + addresses) + addresses + tcp


def paper(connections: int = CONNECTIONS) -> Workload:
    """Many short connections to a few hosts, which need few megaflows."""
    rng = Random(1)
    hosts = [IPv4Address(text) for text in ("11.1.0.2", "9.1.1.1", "9.1.1.3", "9.1.1.130")]
    ports = range(1024, 65536)
    return Workload(PAPER_RULES, [tcp_frame(rng.choice(hosts), *rng.sample(ports, 2)) for _ in range(connections)])


def routing() -> Workload:
    """Longest-prefix routes in one table and next hops in another: new MAC addresses and a lower TTL."""
    rng = Random(1)
    networks = [IPv4Network((rng.getrandbits(32), rng.choice((18, 21, 24, 24))), strict=False) for _ in range(_ROUTES)]
    rules = [
        f"priority={network.prefixlen},ip,nw_dst={network},actions=load:{index % _NEXT_HOPS}->reg1,goto_table:1"
        for index, network in enumerate(networks)
    ]
    rules += [
        f"table=1,ip,reg1={hop},actions=dec_ttl,mod_dl_src:02:00:00:00:00:02,"
        f"mod_dl_dst:02:00:00:00:aa:{hop:02x},output:{2 + hop % 2}"
        for hop in range(_NEXT_HOPS)
    ]
    frames = [tcp_frame(rng.choice(networks)[rng.randrange(256)], 1024 + index, 443) for index in range(CONNECTIONS)]
    return Workload("\n".join(rules) + "\n", frames)


def hosts(count: int = CONNECTIONS) -> Workload:
    """A rule and a frame for each host, and then a table that they share."""
    addresses = host_addresses(count)
    rules = "".join(f"ip,nw_dst={host},actions=goto_table:1\n" for host in addresses) + "table=1,actions=output:2\n"
    return Workload(rules, [tcp_frame(host, 1024, 443) for host in addresses])


def host_addresses(count: int) -> list[IPv4Address]:
    return [_FIRST_CLIENT + number for number in Random(1).sample(range(1 << 24), count)]


def new_connections(count: int) -> Workload:
    """With the classifier's refinements off, each of these frames needs a megaflow of its own."""
    host = IPv4Address("9.1.1.1")
    return Workload(
        PAPER_RULES, [tcp_frame(host, 1024 + index % 60_000, 100 + index // 60_000) for index in range(count)]
    )


def two_way_tcp(count: int) -> Workload:
    """Both directions of each connection, in no order. Only what is established leaves."""
    rng = Random(1)
    clients = [(_FIRST_CLIENT + index, rng.randrange(1024, 65536)) for index in range(count)]
    frames = [tcp_frame(_HOST, port, 443, source=client) for client, port in clients]
    frames += [tcp_frame(client, 443, port) for client, port in clients]
    rng.shuffle(frames)
    return Workload(FIREWALL_RULES, frames)


def commits(frames: int, zones: int) -> Workload:
    """Each frame makes a connection in every zone, since OVS-DPDK cannot loop millions of frames."""
    actions = ",".join(f"ct(commit,zone={zone})" for zone in range(zones))
    return Workload(
        f"ip,actions={actions},output:2\n",
        [tcp_frame(_HOST, 1024, 443, source=_FIRST_CLIENT + each) for each in range(frames)],
    )

"""A pipeline in which each port leads to another part of the program, and conversations for those ports."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

from fuzz.native.steps import PORTS
from p4vs._captures.reading import records
from p4vs._cli.underlay import UnderlayOptions
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import UNDERLAY
from tests.conntrack import ftp
from tests.conntrack import support as ct
from tests.support.layered_frames import layered_frame
from tests.tunnels import support as tunnels

Traffic = list[tuple[int, bytes]]

_FRAMES_FROM_A_CAPTURE, _LONGEST_CAPTURED = 4, 1600
_OURS, _PEER = tunnels.OURS, tunnels.PEER
UNDERLAY_SETTINGS = UnderlayOptions(
    [f"{_OURS[4]}/24", f"{_OURS[6]}/64"],
    None,
    [f"{address}={tunnels.PEER_MAC}" for address in _PEER.values()],
    tunnels.OUR_MAC,
).underlay()
PORTS_TEXT = "".join(f"{port} p{port} dummy\n" for port in PORTS) + (
    f"10 vx vxlan remote_ip={_PEER[4]} key=flow\n"
    f"11 ge geneve remote_ip={_PEER[6]} key=flow csum=true\n"
    f"12 gr gre remote_ip={_PEER[4]} key=flow csum=true tos=inherit\n"
    f"13 g4 geneve remote_ip={_PEER[4]} key=flow\n"
)
RULES = """
{class=0x102,type=0x80,len=4}->tun_metadata0
{class=0xffff,type=1,len=8}->tun_metadata1
meter=1,kbps,burst,band=type=drop,rate=100,burst_size=2
group_id=1,type=select,bucket=output:1,bucket=output:2,bucket=dec_ttl,output:3
in_port=1,priority=1,ip,actions=ct(commit,zone=1,nat(src=192.0.2.1),table=1)
in_port=1,priority=1,ipv6,actions=ct(commit,zone=1,nat(src=[2001:db8::1]),table=1)
in_port=1,tcp,actions=ct(commit,zone=1,nat(src=192.0.2.1),alg=ftp,exec(set_field:7->ct_mark),table=1)
in_port=1,tcp6,actions=ct(commit,zone=1,nat(src=[2001:db8::1]),alg=ftp,exec(set_field:9->ct_label),table=1)
in_port=2,ip,actions=ct(zone=1,nat,table=1)
in_port=2,ipv6,actions=ct(zone=1,nat,table=1)
in_port=3,priority=1,ip,actions=ct(commit,zone=1,nat(dst=10.0.0.2),table=1)
in_port=3,udp,actions=ct(commit,force,zone=1,nat(dst=10.0.0.2-10.0.0.4:60-70,random),alg=tftp,table=1)
in_port=3,udp6,actions=ct(commit,zone=1,nat(dst=[fd00::2]:60-70),alg=tftp,table=1)
table=1,priority=2,ip,ct_state=+trk+new+rel,actions=ct(commit,zone=1,nat),8
table=1,priority=1,actions=8
in_port=4,priority=1,actions=mod_dl_src:02:00:00:00:00:09,1
in_port=4,priority=2,ip,actions=mod_nw_src:1.2.3.4,mod_nw_dst:4.3.2.1,mod_nw_tos:8,1,dec_ttl,2
in_port=4,priority=3,tcp,actions=mod_nw_dst:4.3.2.1,mod_tp_src:1,1,mod_tp_dst:2,2
in_port=4,priority=3,udp,actions=mod_nw_src:4.3.2.1,mod_tp_dst:1,1
in_port=4,priority=3,icmp,actions=set_field:0->icmp_type,move:ip_src[]->ip_dst[],1
in_port=4,priority=2,ipv6,actions=set_field:fd00::9->ipv6_src,set_field:5->ipv6_label,1,dec_ttl,2
in_port=4,priority=3,tcp6,actions=set_field:fd00::9->ipv6_dst,mod_tp_src:1,1
in_port=4,priority=3,udp6,actions=set_field:fd00::9->ipv6_src,mod_tp_dst:1,1
in_port=4,priority=3,icmp6,icmp_type=135,icmp_code=0,actions=set_field:fd00::9->nd_target,set_field:2:0:0:0:0:9->nd_sll,1
in_port=4,priority=3,icmp6,icmp_type=136,icmp_code=0,actions=set_field:2:0:0:0:0:9->nd_tll,1
in_port=4,priority=2,arp,actions=set_field:2->arp_op,move:arp_sha[]->arp_tha[],move:arp_spa[]->arp_tpa[],1
in_port=5,priority=1,actions=push_vlan:0x88a8,set_field:0x1007->vlan_vid,1,output(port=2,max_len=20)
in_port=5,priority=2,vlan_tci=0x1000/0x1000,actions=pop_vlan,1
in_port=6,priority=1,ip,actions=push_mpls:0x8847,set_field:9->mpls_label,1
in_port=6,priority=1,mpls,actions=dec_mpls_ttl,1,pop_mpls:0x0800,resubmit(,2)
table=2,ip,actions=dec_ttl,2
in_port=7,actions=meter:1,group:1,controller(max_len=64)
in_port=8,actions=set_field:5->tun_id,set_field:7->tun_metadata0,10,11,12
in_port=10,actions=1
in_port=11,actions=1,13
in_port=12,actions=1
in_port=13,tun_metadata0=7,actions=2
in_port=13,priority=1,actions=11
"""


def _tracked(hosts: ct.Hosts) -> Iterator[list[tuple[int, object]]]:
    client, server, public = hosts.client, hosts.server, hosts.public
    for extended in (False, True):
        session = ftp.Session(client, server, client_seen=public)
        said = session.say(1, ftp.active(client, extended=extended), ftp.active(public, extended=extended))
        answer = session.say(2, ftp.passive(server, extended=extended), options=[("SAck", (1, 2))])
        yield [*session.opening, said, answer, (2, ct.tcp(server, public, "S", 20, 5000)), session.say(1, flags="FA")]
    yield [(1, ct.udp(client, server)), (2, ct.unreachable(server, public, ct.udp(public, server)))]
    yield [(1, ct.ping(client, server)), (2, ct.ping(server, public, answer=True))]
    yield [(3, ct.udp(client, public, dport=69)), (2, ct.udp(server, client, 6000, 4000))]
    yield [(1, piece) for piece in ct.cut(ct.tcp(client, server, dport=21) / ftp.active(client), 24)]
    for port in PORTS[3:]:
        yield [(port, make(client, server)) for make in (ct.tcp, ct.udp, ct.ping)]


def _tunnelled() -> Iterator[Traffic]:
    options = tunnels.option(0x102, 0x80, (7).to_bytes(4)) + tunnels.option(0xFFFF, 1, bytes(8))
    wraps = [(4, tunnels.vxlan(5)), (6, tunnels.geneve(5)), (4, tunnels.geneve(5, options)), (4, tunnels.gre(5))]
    for version, header in [*wraps, (4, tunnels.gre(chksum_present=True, seqnum_present=True))]:
        yield [(UNDERLAY, bytes(tunnels.outer(version) / header / tunnels.inner()))]


def conversations() -> list[Traffic]:
    rng = Random(1)
    tracked = [
        [(port, ct.frame(packet)) for port, packet in each] for hosts in (ct.V4, ct.V6) for each in _tracked(hosts)
    ]
    layered = [[(port, layered_frame(rng)) for port in (4, 5, 6)] for _ in range(40)]
    return [*tracked, *_tunnelled(), *layered]


def captured(paths: list[Path]) -> Iterator[Traffic]:
    """The first frames of each Ethernet capture, on one port after another."""
    for number, path in enumerate(paths):
        try:
            frames = [frame for _, frame, _ in records(path.read_bytes(), str(path))]
        except (P4vsError, OSError) as error:
            print(f"left out: {error}")
            continue
        yield [(PORTS[number % len(PORTS)], frame[:_LONGEST_CAPTURED]) for frame in frames[:_FRAMES_FROM_A_CAPTURE]]

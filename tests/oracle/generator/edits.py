"""Actions that change a packet or its metadata. Each maker gives one action or a few, or "" if none would fit."""

from tests.oracle.case import PORTS
from tests.oracle.generator import fields as f
from tests.oracle.generator.scope import Scope
from tests.support.random_pipelines import IPV4S, L4_PORTS, TTLS, VIDS

_KIND_OF = {0x0800: "ip", 0x86DD: "ipv6", 0x8847: "mpls", 0x8848: "mplsm"}


def write(scope: Scope) -> str:
    plan, rng, field = scope.plan, scope.plan.rng, scope.writable()
    if plan.chance(0.3):
        width = rng.randint(1, min(field.width, 8))
        return f"load:{rng.getrandbits(width)}->{scope.bits_of(field, width)}"
    value = field.draw(rng)
    return f"set_field:{field.text(value) if plan.has('openflow10') else field.masked_text(rng, value)}->{field.name}"


def move(scope: Scope) -> str:
    return "move:{}->{}".format(*scope.pair(scope.readable(), scope.writable()))


def modify(scope: Scope) -> str:
    """In OpenFlow 1.0 most of these need no prerequisite."""
    rng, kind, loose = scope.plan.rng, scope.kind, scope.plan.has("openflow10")
    end = rng.choice(("src", "dst"))
    options = [f"mod_dl_{end}:{f.ETHERNET[0].text(rng.choice(f.MACS))}"]
    if f.is_ip(kind):
        options += [f"mod_nw_ttl:{rng.choice(TTLS)}", f"mod_nw_ecn:{rng.randrange(4)}"]
    if f.is_ip(kind) or loose:
        options += [f"mod_nw_tos:{rng.choice((0, 32))}", *["dec_ttl"] * 2 * scope.plan.has("controller")]
    if ((f.is_ip(kind) and not f.is_ipv6(kind)) or loose) and scope.may_write("ip_src"):
        options.append(f"mod_nw_{end}:{f.HEADER_FIELDS['ip_src'].text(rng.choice(IPV4S))}")
    if (f.has_ports(kind) or loose) and scope.may_write("tcp_src"):
        options.append(f"mod_tp_{end}:{rng.choice(L4_PORTS)}")
    if kind in (f.SOLICIT, f.ADVERT):
        options += (f"set_field:{rng.choice(field.pool)}->{field.name}" for field in f.ND_EXTENSIONS)
    if kind in ("arp", "rarp") and not scope.plan.has("damage"):
        # Never to or from 0: Open vSwitch writes nothing then, and so cannot undo what a clone wrote.
        options.append(f"set_field:{rng.choice((1, 2, 3))}->arp_op")
    return rng.choice(options)


def stack(scope: Scope) -> str:
    """A push and a pop may differ in width, lie in different rules, or find the stack empty."""
    source, destination = scope.pair(scope.readable(), scope.writable())
    other_source, other_destination = scope.pair(scope.readable(), scope.writable())
    return scope.plan.rng.choice(
        (
            f"push:{source}",
            f"pop:{destination}",
            f"push:{source},pop:{other_destination}",
            f"push:{source},push:{other_source},pop:{other_destination},pop:{destination}",
        )
    )


def vlan(scope: Scope) -> str:
    plan, rng = scope.plan, scope.plan.rng
    vid = rng.choice(VIDS)
    changes = (f"mod_vlan_vid:{vid}", f"mod_vlan_pcp:{rng.choice((0, 3))}")
    if plan.has("openflow10"):
        return rng.choice((*changes, "strip_vlan", f"load:{rng.choice((0, *f.TAGS))}->vlan_tci[]"))
    if not scope.tags and not plan.has("push_vlan"):
        return ""
    if plan.has("push_vlan") and scope.tags < 2 and (not scope.tags or plan.chance(0.3)):
        scope.tags += 1
        push = f"push_vlan:{rng.choice(('0x8100', '0x88a8'))}"
        return rng.choice((push, f"{push},set_field:{vid | 0x1000}->vlan_vid"))
    if plan.chance(0.45) or not scope.tags_are_certain:
        scope.tags -= 1
        return "pop_vlan"
    writes = (f"{vid | 0x1000}->vlan_vid", f"{rng.randrange(8)}->vlan_pcp", f"{rng.choice(f.TAGS)}->vlan_tci")
    return rng.choice((*changes, f"set_field:{rng.choice(writes)}", f"move:{scope.register(4)}->vlan_tci[0..3]"))


def mpls(scope: Scope) -> str:
    plan, rng = scope.plan, scope.plan.rng
    if not f.is_mpls(scope.kind) or plan.chance(0.2):
        eth_type = rng.choice((0x8847, 0x8847, 0x8848))
        scope.kind = _KIND_OF[eth_type]
        return f"push_mpls:{eth_type:#x}"
    if plan.has("recirculation") and plan.chance(0.5):
        eth_type = rng.choice((0x0800, 0x0800, 0x0800, 0x86DD))
        scope.kind = _KIND_OF[eth_type]
        return f"pop_mpls:{eth_type:#06x}"
    changes = (f"set_mpls_label:{rng.choice((16, 100))}", "set_mpls_tc:3", f"set_mpls_ttl:{rng.choice(TTLS)}")
    return rng.choice((*changes, "dec_mpls_ttl", "dec_mpls_ttl", f"pop_mpls:{f.KINDS[scope.kind].eth_type:#x}"))


def metadata(scope: Scope) -> str:
    rng = scope.plan.rng
    return rng.choice(
        (
            f"set_field:{rng.choice(PORTS)}->in_port",
            "load:0->in_port[]",
            f"set_tunnel:{rng.randrange(4)}",
            f"set_tunnel64:{rng.randrange(4)}",
            "set_field:0->tun_metadata0,delete_field:tun_metadata0",  # Open vSwitch can still read a deleted value
            f"set_queue:{rng.randrange(3)}",
            "pop_queue",
            "note:01.02",
            "debug_slow",
        )
    )


def check_pkt_larger(scope: Scope) -> str:
    return f"check_pkt_larger({scope.plan.rng.choice((42, 54, 60, 72, 88, 100, 101, 200))})->{scope.register(1)}"

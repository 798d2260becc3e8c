"""Matches, each written to fit one of the packets, or nearly."""

from tests.oracle.case import PORTS
from tests.oracle.generator import fields as f
from tests.oracle.generator.packets import Packet
from tests.oracle.generator.scope import Scope

_STATES = ("-trk", "+trk", "+trk+inv", "+trk-new", "+trk+rel", "+trk+snat", "+trk+dnat")
_VALID_STATES = ("+trk+new", "+trk+est", "+trk+est-rpl", "+trk+est+rpl", "+trk-inv")


def random_match(scope: Scope, packet: Packet) -> list[str]:
    """Notes in `scope` what the match settles."""
    plan, rng = scope.plan, scope.plan.rng
    scope.kind = packet.kind if packet.labels and scope.table and plan.chance(0.4) else packet.outer_kind
    while scope.kind and plan.chance(0.3):
        scope.kind = f.KINDS[scope.kind].wider
    terms = [scope.kind] if scope.kind else []
    headers = scope.headers()
    for field in rng.sample(headers, min(len(headers), rng.choice((0, 0, 1, 1, 1, 2, 3)))):
        value = packet.values[field.name] if plan.chance(0.85) else field.draw(rng)
        terms.append(f"{field.name}={field.masked_text(rng, value)}")
    if scope.table and plan.chance(0.35):
        field = rng.choice(plan.registers)
        terms.append(f"{field.name}={field.masked_text(rng, rng.choice((0, *field.pool)))}")
    if plan.chance(0.2):
        terms.append(f"{rng.choice(('in_port', 'in_port_oxm'))}={rng.choice((packet.port, rng.choice(PORTS)))}")
    if plan.chance(0.5 if plan.has("vlan") else 0.12):
        terms.append(_vlan(scope, packet))
    if plan.has("ct") and scope.table and plan.chance(0.6):
        terms += _connection(scope, packet)
    if plan.chance(0.15):
        terms += _oddity(scope, packet, "".join(terms))
    return terms


def _vlan(scope: Scope, packet: Packet) -> str:
    rng = scope.plan.rng
    if not packet.tags and scope.plan.chance(0.7):
        return rng.choice(("vlan_tci=0/0x1000", "dl_vlan=0xffff", "vlan_tci=0"))
    scope.tags = 1
    tci = rng.choice(packet.tags)[1] if packet.tags else rng.choice(f.TAGS)
    # Only OpenFlow 1.0 can carry a mask over part of the priority.
    mask = rng.getrandbits(16 if scope.plan.has("openflow10") else 12) | rng.choice((0x1000, 0x1000, 0xF000))
    return rng.choice(
        (
            f"dl_vlan={tci & 0xFFF}",
            f"vlan_vid={tci & 0x1FFF}",
            f"dl_vlan_pcp={tci >> 13}",
            f"vlan_vid={tci & 0x1FFF},vlan_pcp={tci >> 13}",
            "vlan_tci=0x1000/0x1000",
            f"vlan_tci={tci & mask:#x}/{mask:#x}",
        )
    )


def _connection(scope: Scope, packet: Packet) -> list[str]:
    plan, rng = scope.plan, scope.plan.rng
    state = rng.choice(_STATES + _VALID_STATES * 2)
    scope.connection, scope.invalid = f.CONNECTION, "+inv" in state
    if state in _VALID_STATES and f.is_ip(scope.kind):
        scope.connection += f.ORIGINAL_PORTS + (f.ORIGINAL_IPV6 if f.is_ipv6(scope.kind) else f.ORIGINAL_IPV4)
    if plan.chance(0.6):
        return [f"ct_state={state}"]
    field = rng.choice(scope.connection)
    header = field.name.replace("ct_nw", "ip").replace("ct_ipv6", "ipv6").replace("ct_tp", packet.kind.rstrip("6"))
    protocol = [f"ct_nw_proto={f.KINDS[packet.kind].protocol or 6}"] if field.name.startswith("ct_tp") else []
    return [
        f"ct_state={state}",
        *protocol,
        f"{field.name}={field.masked_text(rng, packet.values.get(header, field.draw(rng)))}",
    ]


def _oddity(scope: Scope, packet: Packet, so_far: str) -> list[str]:
    plan, rng = scope.plan, scope.plan.rng
    options = []
    if f.is_ip(scope.kind):
        options.append(f"ip_frag={rng.choice(('no', 'yes', 'first', 'not_later'))}")
        if "ip_dscp" not in so_far:
            options.append(f"nw_tos={packet.values['ip_dscp'] << 2}")
    if scope.kind in ("ip", "ipv6"):
        options += ["ip_frag=later", f"nw_proto={rng.choice((0, 44, 47, 59))}"]
    if plan.has("action_set"):
        options += [f"actset_output={rng.choice((1, 2, 3, 'UNSET'))}"] * 3
    if scope.kind and not plan.has("openflow10"):
        options.append("packet_type=(0,0)")
    return [rng.choice(options)] if options else []

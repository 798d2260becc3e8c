"""Actions that leave something behind for later packets."""

from tests.oracle.case import LEARNED_TABLES
from tests.oracle.generator import fields as f
from tests.oracle.generator.scope import Scope
from tests.oracle.generator.traffic import NAT_ADDRESSES, NAT_PORT, TIMEOUTS

_OTHER_END = {"src": "dst", "dst": "src", "spa": "tpa", "sha": "tha"}


def learn(scope: Scope) -> str:
    plan, rng = scope.plan, scope.plan.rng
    # Each has a priority of its own, since OpenFlow leaves open which of two learned rules wins a tie.
    terms = [f"table={rng.choice(LEARNED_TABLES)}", f"priority={rng.randrange(1, 60000)}"]
    if plan.chance(0.15):
        terms += ["cookie=9", "delete_learned"]  # Open vSwitch aborts if such a rule expires along with its teacher
    elif plan.has("time"):
        names = ("idle_timeout", "hard_timeout", "fin_idle_timeout", "fin_hard_timeout")
        terms += [f"{name}={rng.choice(TIMEOUTS)}" for name in names if plan.chance(0.4)]
    if "cookie=9" not in terms and plan.chance(0.3):
        terms += [f"cookie={rng.randrange(3)}", f"limit={rng.randint(1, 4)}"]
    if plan.chance(0.3):
        terms.append(f"result_dst={scope.register(1)}")
    if plan.chance(0.1):
        terms.append("send_flow_rem")
    terms += _learned_match(scope)
    for _ in range(rng.choice((0, 1, 1, 2))):
        source, destination = scope.pair(scope.readable(), rng.choice((*plan.registers, *f.ETHERNET)))
        terms.append(f"load:{source if plan.chance(0.8) else 1}->{destination}")
    if plan.chance(0.7):
        terms.append(f"output:{rng.choice(('in_port[]', 'in_port[]', scope.register(3)))}")
    return f"learn({','.join(terms)})"


def _learned_match(scope: Scope) -> list[str]:
    plan, rng = scope.plan, scope.plan.rng
    if plan.chance(0.35):
        return ["vlan_tci[0..11]", "eth_dst[]=eth_src[]"]
    kind, fields, terms = f.KINDS[scope.kind], [*f.ETHERNET, f.IN_PORT, plan.registers[0]], []
    if scope.kind and scope.kind not in (f.SOLICIT, f.ADVERT) and plan.chance(0.7):
        terms = [f"eth_type={kind.eth_type:#x}", *([f"nw_proto={kind.protocol}"] if kind.protocol else [])]
        fields += kind.fields
    names = {field.name for field in fields}
    for field in rng.sample(fields, rng.randint(1, 2)):
        stem, _, end = field.name.rpartition("_")
        if (other := f"{stem}_{_OTHER_END.get(end)}") in names and plan.chance(0.5):
            terms.append(f"{field.name}[]={other}[]")
        elif "m" in field.access and plan.chance(0.4):
            terms.append(scope.bits_of(field, rng.randint(1, min(field.width, 8))))
        else:
            terms.append(f"{field.name}[]")
    return terms


def consult_learned(scope: Scope) -> str:
    return f"resubmit(,{scope.plan.rng.choice(LEARNED_TABLES)})"


def fin_timeout(scope: Scope) -> str:
    rng = scope.plan.rng
    if not scope.kind.startswith("tcp"):
        return ""
    return f"fin_timeout({rng.choice(('idle', 'hard'))}_timeout={rng.choice(TIMEOUTS)})"


def track(scope: Scope) -> str:
    plan, rng = scope.plan, scope.plan.rng
    if not f.is_ip(scope.kind):
        return ""
    # A packet that is translated, forgotten and tracked again would collide with its own connection.
    may_forget = not plan.has("nat")
    if may_forget and plan.chance(0.12):
        return "ct_clear"
    commit = plan.chance(0.55) and not scope.invalid
    force = commit and not plan.has("nat") and plan.chance(0.2)  # Open vSwitch ignores it on a translated reply
    terms = ["commit"] * commit + ["force"] * force
    terms.append(f"zone={rng.choice((0, 1, 1, 1, 2, scope.register(16))) if may_forget else 1}")
    if not commit or plan.chance(0.6):
        terms.append(f"table={scope.later_table()}")
    if plan.has("nat") and plan.chance(0.8):
        terms.append(_nat(scope) if commit else "nat")
    if commit and plan.chance(0.5):
        field = rng.choice((f.Field("ct_mark", 32), f.Field("ct_label", 128)))
        source, destination = scope.pair(scope.readable(), field)
        terms.append(f"exec({rng.choice((f'move:{source}', 'load:1'))}->{destination})")
    return f"ct({','.join(terms)})"


def _nat(scope: Scope) -> str:
    """With one address and at most one port, there is nothing to choose."""
    name = "ipv6" if f.is_ipv6(scope.kind) else "ip"
    address = f.HEADER_FIELDS[f"{name}_src"].text(NAT_ADDRESSES[name])
    with_port = f"[{address}]:{NAT_PORT}" if name == "ipv6" else f"{address}:{NAT_PORT}"
    return f"nat({scope.plan.rng.choice((f'src={address}', f'dst={address}', f'dst={with_port}'))})"

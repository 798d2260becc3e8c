"""Groups of all four types."""

from tests.oracle.generator import fields as f
from tests.oracle.generator.actions import action_set
from tests.oracle.generator.scope import Plan, Scope

_WATCHED = (1, 2, 3, 5, 5, 5, 9)  # 5 may be down, and there is no 9
_HASHED = [field for name, field in f.HEADER_FIELDS.items() if not name.startswith("nd_")]


def random_groups(plan: Plan, kinds: list[str]) -> list[str]:
    """The last comes first, since a group must exist before another names it."""
    return [_group(plan, number, kinds) for number in range(plan.groups, 0, -1)]


def _group(plan: Plan, number: int, kinds: list[str]) -> str:
    rng = plan.rng

    def bucket() -> str:
        # Nothing checks a bucket against the packets that reach it, so it may lack its prerequisites.
        scope = Scope(plan, plan.tables - 1, rng.choice(kinds), rng.randrange(2), first_group=number + 1)
        return f"actions={action_set(scope)}"

    kind, count = rng.choice(("all", "indirect", "ff", "select", "select")), rng.choice((0, 1, 2, 2, 3, 3, 4))
    head = f"group_id={number},type={kind}"
    if kind == "select" and plan.has("dp_hash") and plan.chance(0.6):
        # Each switch has its own datapath hash, so the buckets are alike.
        head += rng.choice(("", ",selection_method=dp_hash"))
        buckets = [bucket()] * count
    elif kind == "select":
        head += f",selection_method=hash{_hashed_fields(plan)}"
        watches = [f"watch_port:{rng.choice(_WATCHED)}," * plan.chance(0.3) for _ in range(count)]
        buckets = [f"weight:{rng.choice((1, 1, 2, 100))},{watch}{bucket()}" for watch in watches]
    elif kind == "ff":
        watches = [f"watch_port:{port}" for port in _WATCHED]
        watches += [f"watch_group:{later}" for later in range(number + 1, plan.groups + 1)]
        buckets = [f"{rng.choice(watches)},{bucket()}" for _ in range(count)]
    else:
        buckets = [bucket() for _ in range(1 if kind == "indirect" else count)]
    return ",".join([head, *(f"bucket={each}" for each in buckets)])


def _hashed_fields(plan: Plan) -> str:
    rng = plan.rng
    if plan.chance(0.25):
        return ""
    fields = dict.fromkeys((rng.choice((*f.ETHERNET, *plan.registers[:2], f.IN_PORT)), *rng.sample(_HASHED, 3)))
    masks = [
        f"={field.text(rng.getrandbits(field.width) | 1)}" if "m" in field.access and plan.chance(0.25) else ""
        for field in fields
    ]
    names = ",".join(field.name + mask for field, mask in zip(fields, masks, strict=True))
    return f",selection_method_param={rng.choice((0, 7, 1 << 40))},fields({names})"

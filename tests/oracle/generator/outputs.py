"""Actions that send a packet, or choose where to."""

from tests.oracle.case import PORTS
from tests.oracle.generator.fields import Field
from tests.oracle.generator.scope import Scope

_HASHES = ("eth_src", "symmetric_l4", "symmetric_l3l4", "symmetric_l3l4+udp", "nw_src", "nw_dst", "symmetric_l3")
_NO_SUCH_PORT = 9


def plain_output(scope: Scope) -> str:
    """The kind that an action set takes."""
    plan, rng = scope.plan, scope.plan.rng
    if plan.has("normal") and plan.chance(0.55):
        return "normal"
    if plan.has("controller") and plan.chance(0.03):
        return "controller"
    if plan.chance(0.2):
        return rng.choice(("in_port", "in_port", "flood", "all", "local", f"output:{_NO_SUCH_PORT}"))
    return f"output:{rng.choice(PORTS)}"


def odd_output(scope: Scope) -> str:
    rng, port = scope.plan.rng, scope.plan.rng.choice(PORTS)
    source = scope.readable()
    reserved = rng.choice((0xFFF8, 0xFFFB, 0xFFFC, 0xFFFE, 0xFFFF, 0x10001))
    return rng.choice(
        (
            f"output:{scope.bits_of(source, min(source.width, rng.choice((2, 3))))}",
            f"output:{scope.register(3)}",
            f"load:{reserved}->reg0[],output:reg0[]",
            f"enqueue:{port}:1",
        )
    )


def to_controller(scope: Scope) -> str:
    return scope.plan.rng.choice(
        (
            f"controller(reason={scope.plan.rng.choice(('action', 'no_match'))},max_len=64,userdata=01.02)",
            "load:0xfffd->reg0[],output:reg0[]",
            "sample(probability=65535,collector_set_id=1)",
        )
    )


def truncated(scope: Scope) -> str:
    """Open vSwitch measures the frame with the tags and labels of the last copy, so a copy goes first."""
    rng = scope.plan.rng
    cut = f"output(port={rng.choice((*PORTS, _NO_SUCH_PORT))},max_len={rng.choice((14, 20, 40, 60, 100))})"
    return f"output:3,output:4,{cut}" if scope.plan.features & {"vlan", "mpls", "normal"} else cut


def showing(scope: Scope, field: Field | None = None) -> str:
    """Sends a copy whose source address holds a field, so that what never reaches a frame is compared too."""
    field = field or scope.readable()
    width = min(field.width, 48)
    return f"clone(move:{scope.bits_of(field, width)}->eth_src[0..{width - 1}],output:{scope.plan.rng.choice(PORTS)})"


def multipath(scope: Scope) -> str:
    rng = scope.plan.rng
    algorithm = rng.choice(("modulo_n", "hash_threshold", "hrw", "iter_hash"))
    links, argument = rng.choice((1, 2, 3, 4, 5, 64, 65, 200)), rng.choice((0, 0, 2, 7))
    return f"multipath({_hash(scope)},{algorithm},{links},{argument},{scope.register(8)})"


def bundle(scope: Scope) -> str:
    rng = scope.plan.rng
    members = ",".join(map(str, rng.sample((*PORTS, _NO_SUCH_PORT), rng.randint(1, 5))))
    choice = f"{_hash(scope)},{rng.choice(('hrw', 'hrw', 'active_backup'))},ofport"
    if scope.plan.chance(0.5):
        return f"bundle({choice},members:{members})"
    return f"bundle_load({choice},{scope.register(16)},members:{members})"


def group(scope: Scope) -> str:
    later = range(scope.first_group, scope.plan.groups + 1)
    scope.tags_are_certain = False
    return f"group:{scope.plan.rng.choice(later)}" if later else ""


def _hash(scope: Scope) -> str:
    return f"{scope.plan.rng.choice(_HASHES)},{scope.plan.rng.choice((0, 50, 65535))}"

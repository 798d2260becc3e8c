"""What one rule's match and earlier actions have settled, which decides the actions that ovs-ofctl lets follow."""

from dataclasses import dataclass
from random import Random

from tests.oracle.generator import fields as f
from tests.oracle.generator.fields import Field


@dataclass(frozen=True)
class Plan:
    """What is settled for a whole pipeline."""

    rng: Random
    features: frozenset[str]
    tables: int
    registers: tuple[Field, ...]  # the few that its rules share, other metadata among them
    groups: int

    def has(self, feature: str) -> bool:
        return feature in self.features

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability


@dataclass
class Scope:
    plan: Plan
    table: int
    kind: str = ""
    tags: int = 0  # how many ovs-ofctl can see that the packet has
    tags_are_certain: bool = True
    connection: tuple[Field, ...] = ()  # the tracker's fields that may be read
    invalid: bool = False  # the match says ct_state=+inv, which cannot be committed
    depth: int = 0  # in clones
    first_group: int = 1  # a group leads only to later ones

    def headers(self) -> list[Field]:
        extensions = f.ND_EXTENSIONS if self.kind in (f.SOLICIT, f.ADVERT) else ()
        return [*f.ETHERNET, *f.KINDS[self.kind].fields, *extensions]

    def readable(self) -> Field:
        rng = self.plan.rng
        if self.plan.chance(0.1):
            return rng.choice((f.IN_PORT, f.VLAN_TCI, Field("eth_type", 16, access="")))
        headers = [field for field in self.headers() if field.name != "nd_options_type"]  # Open vSwitch reads it as 0
        return rng.choice(self.plan.registers if self.plan.chance(0.4) else [*headers, *self.connection])

    def writable(self) -> Field:
        plan = self.plan
        headers = [field for field in self.headers() if "w" in field.access and self.may_write(field.name)]
        return plan.rng.choice(plan.registers if plan.chance(0.45) else headers)

    def may_write(self, name: str) -> bool:
        """Under NAT, addresses and ports stay as they are, so that no two connections collide."""
        return not self.plan.has("nat") or name.startswith(("eth_", "nw_", "ip_dscp", "arp_"))

    def bits_of(self, field: Field, width: int) -> str:
        start = self.plan.rng.choice((0, 0, self.plan.rng.randint(0, field.width - width)))
        return f"{field.name}[{start}..{start + width - 1}]"

    def pair(self, source: Field, destination: Field) -> tuple[str, str]:
        """Subfields of one width."""
        most = min(source.width, destination.width)
        width = self.plan.rng.choice((most, self.plan.rng.randint(1, min(most, 8))))
        return self.bits_of(source, width), self.bits_of(destination, width)

    def register(self, width: int) -> str:
        return self.bits_of(self.plan.rng.choice([each for each in self.plan.registers if each.width >= width]), width)

    def later_table(self) -> int:
        """Past the last there is one more, which shows the registers."""
        return self.plan.rng.choice((self.table + 1, self.plan.rng.randint(self.table + 1, self.plan.tables)))

"""The connection tracker's actions."""

from p4vs._flow.field_names import Subfield
from p4vs._flow.forms import IPV4, IPV6
from p4vs._rules.actions.base import Action, Bare, Value, call, record


@record
class Nat(Value):
    kind: str = ""  # "src" or "dst"; with neither, only a binding that exists is applied
    ip_version: int = 0  # 0: no addresses
    addresses: tuple[int, int] = (0, 0)  # first and last
    ports: tuple[int, int] | None = None
    flags: frozenset[str] = frozenset()  # of "persistent", "hash" and "random"

    def __hash__(self) -> int:
        return hash((self.kind, self.addresses, self.ports))  # quickly, since action lists are found by it

    def __str__(self) -> str:
        if not self.kind:
            return "nat"
        return call("nat", f"{self.kind}={self._range()}" if self.ip_version else self.kind, *sorted(self.flags))

    def _range(self) -> str:
        form = IPV4 if self.ip_version == 4 else IPV6
        shape = "[{}]" if self.ip_version == 6 and self.ports else "{}"
        text = "-".join(shape.format(form.format_value(address)) for address in dict.fromkeys(self.addresses))
        return f"{text}:{'-'.join(map(str, dict.fromkeys(self.ports)))}" if self.ports else text


@record
class Ct(Action):
    commit: bool = False
    force: bool = False
    zone: Subfield | int = 0
    table: int | None = None  # None: the tracked packet is not looked up
    actions: tuple[Action, ...] = ()  # exec(): writes to ct_mark and ct_label
    nat: Nat | None = None
    alg: str = ""  # "ftp" or "tftp"
    nat_position: int = 0  # how many of `actions` were written before nat; it changes only the printing

    @property
    def nested(self) -> tuple[Action, ...]:
        return self.actions

    def __str__(self) -> str:
        before, after = self.actions[: self.nat_position], self.actions[self.nat_position :]
        return call(
            "ct",
            self.commit and "commit",
            self.force and "force",
            self.table is not None and f"table={self.table}",
            self.zone and f"zone={self.zone}",
            before and call("exec", *before),
            self.nat,
            after and call("exec", *after),
            self.alg and f"alg={self.alg}",
        )


class CtClear(Bare):
    word = "ct_clear"

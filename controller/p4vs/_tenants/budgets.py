"""How many megaflows, masks and connections each port may have, and the text that sets that."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from p4vs._conntrack.text import number
from p4vs._errors import P4vsError
from p4vs._flow.words import one_of, quoted
from p4vs._rules.pipeline import Pipeline

SYNTAX = "[port=PORT,]KIND=N,..."


class Budget(NamedTuple):
    """0 means that only the limit of the whole switch applies."""

    megaflows: int = 0
    masks: int = 1024
    connections: int = 0


class BudgetSetting(NamedTuple):
    port: str | None  # None: each port that has no amount of its own
    amounts: Mapping[str, int]


def parse_setting(text: str) -> BudgetSetting:
    given: dict[str, str] = {}
    for part in text.split(","):
        word, equals, value = part.strip().partition("=")
        if not (word and equals and value):
            raise P4vsError(f"{quoted(text)} is not a budget; write {SYNTAX}, like port=1,masks=64")
        if (kind := one_of("budget", word, ("port", *Budget._fields))) in given:
            raise P4vsError(f"{quoted(text)} gives {kind} twice; give it once")
        given[kind] = value
    port = given.pop("port", None)
    if not given:
        raise P4vsError(f"{quoted(text)} sets nothing; add KIND=N, with one of {', '.join(Budget._fields)}")
    return BudgetSetting(port, {kind: number(kind, value, 32) for kind, value in given.items()})


def existing_port(pipeline: Pipeline, text: str) -> int:
    if (port := pipeline.port_number(text)) not in pipeline.ports:
        raise P4vsError(f"the switch has no port {quoted(text)} to give a budget; name one of its ports")
    return port


class Budgets:
    """Never changed, so that a setting that is refused leaves nothing behind."""

    def __init__(self, default: Budget | None = None, own: Mapping[int, Mapping[str, int]] | None = None) -> None:
        self.default, self.own = default or Budget(), own or {}
        self._by_port = {port: self.default._replace(**amounts) for port, amounts in self.own.items()}

    def of(self, port: int) -> Budget:
        return self._by_port.get(port, self.default)

    def changed(self, settings: Iterable[BudgetSetting], pipeline: Pipeline) -> "Budgets":
        default, own = self.default, dict(self.own)
        for text, amounts in settings:
            if text is None:
                default = default._replace(**amounts)
            else:
                port = existing_port(pipeline, text)
                if amounts.get("connections") and port in pipeline.tunnels:
                    raise P4vsError(
                        f"port {quoted(text)} is a tunnel, whose connections are not counted apart; "
                        "give its tenants zones, and --zone-limit"
                    )
                own[port] = {**own.get(port, {}), **amounts}
        return Budgets(default, own)

    def without(self, ports: Iterable[int]) -> "Budgets":
        """Those ports follow the default again."""
        return Budgets(self.default, {port: self.own[port] for port in self.own.keys() - set(ports)})

"""What the cache needs of an underlay, and the entries that give a replica its outer headers."""

from collections.abc import Iterator, Mapping

from finsy.proto import p4r

from p4vs._cache.messages import Reason, Upcall
from p4vs._drops.ledger import Ledger
from p4vs._p4runtime.encoding import PacketOut
from p4vs._p4runtime.schema import Schema
from p4vs._rules.pipeline import Pipeline
from p4vs._tunnels.encapsulation import Encapsulation
from p4vs._tunnels.slots import Address
from p4vs._tunnels.wire import Drop

UNDERLAY_REASONS = (Reason.UNDERLAY, Reason.NO_NEIGHBOUR)
_IPV4_MAPPED = 0xFFFF << 32
_WIDEST_FIELD = 16  # bytes


class Tunnels:
    """As it is, it serves a switch with no underlay."""

    def __init__(self) -> None:
        self.upcalls = 0
        self.ledger = Ledger()

    @property
    def drops(self) -> dict[str, int]:
        """Beside those that the program counts."""
        return {str(reason): self.ledger.total(reason) for reason in Drop}

    def encapsulation(self, port: int, tunnel: int) -> Encapsulation | Drop:
        return Drop.NO_UNDERLAY

    def arrival(self, source: int) -> int | None:
        """The port and the tunnel slots of the packets that have this `tunnel_source`."""
        return None

    def answer(self, upcall: Upcall, now: float) -> Iterator[PacketOut]:
        """For a frame from the underlay, or one that has no neighbour to go to."""
        return iter(())

    def tend(self, now: float) -> Iterator[PacketOut]:
        """What time alone makes it send."""
        return iter(())

    def adopt(self, now: float) -> None:
        """Keeps what is right of an earlier controller's entries, and removes the rest."""

    def neighbours(self) -> Mapping[Address, bytes]:
        """Those that were learned."""
        return {}

    def recall(self, neighbours: Mapping[Address, bytes], now: float) -> None:
        """Takes what an earlier controller had learned."""

    def give_up_waiting(self) -> None:
        """Drops and counts the frames whose neighbour has not answered yet."""

    def change_rules(self, pipeline: Pipeline) -> None:
        """Comes before the megaflows are revalidated."""


def wide(address: Address) -> int:
    """As the program has it in a key that takes either version."""
    return int(address) | (_IPV4_MAPPED if address.version == 4 else 0)


def option_fields(options: bytes) -> dict[str, int]:
    """Geneve's options as the fields of the pieces that the program has them in (p4src/tunnels/headers.p4)."""
    fields, at = {}, 0
    for size in (128, 64, 32, 16, 8, 4):
        if len(options) & size:
            width = min(size, _WIDEST_FIELD)
            for letter in "abcdefgh"[: size // width]:
                fields[f"options{size}_{letter}"] = int.from_bytes(options[at : at + width])
                at += width
    return fields


def encapsulation_entries(schema: Schema, key: Mapping[str, int], outer: Encapsulation) -> list[p4r.Entity]:
    arguments = outer._asdict() | {"src": int(outer.source), "dst": int(outer.destination)}
    arguments["next_hop"] = wide(outer.next_hop)
    entities = [schema.table("encapsulation").exact_entry(**key)]
    schema.action(f"tunnel_over_ipv{outer.source.version}").call(entities[-1].table_entry, arguments)
    if outer.options:
        action = schema.action("push_options")
        arguments = dict.fromkeys(action.members, 0) | option_fields(outer.options) | {"bytes": len(outer.options)}
        entities.append(schema.table("geneve_options").exact_entry(**key))
        action.call(entities[-1].table_entry, arguments)
    return entities

"""The underlay's tables in the P4 program."""

from collections.abc import Iterable
from ipaddress import IPv6Address
from typing import NamedTuple

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath
from p4vs._cache.events import Event
from p4vs._cache.leftovers import Leftovers, Row
from p4vs._cache.tunnels import option_fields, wide
from p4vs._errors import P4vsError
from p4vs._p4runtime.schema import Schema, canonical
from p4vs._tunnels import wire
from p4vs._tunnels.arrivals import OuterHeader
from p4vs._tunnels.slots import Address
from p4vs._tunnels.wire import Drop
from p4vs._underlay.frames import ETH_TYPES

_PRIORITY = 1  # sources agree wherever they overlap


class Endpoint(NamedTuple):
    mac: bytes
    address: Address | None  # None for ARP
    udp_port: int  # 0 for all but UDP

    @property
    def key(self) -> tuple[int, int, int]:
        return int.from_bytes(self.mac), wide(self.address) if self.address else 0, self.udp_port


class SourceMatch(NamedTuple):
    header: OuterHeader  # its options are masked
    options_mask: bytes


def _address(number: int) -> Address:
    """The inverse of `wide`."""
    return IPv6Address(number).ipv4_mapped or IPv6Address(number)


def _options(fields: dict[str, int], size: int) -> bytes:
    """The inverse of `option_fields`."""
    places = option_fields(b"\xff" * size).items()
    return b"".join(fields.get(name, 0).to_bytes(all_ones.bit_length() // 8) for name, all_ones in places)


def _key_of(entity: p4r.Entity) -> tuple[int, set[bytes]]:
    return entity.table_entry.priority, {each.SerializeToString() for each in entity.table_entry.match}


def _source_match(row: Row) -> SourceMatch:
    key, (flags, payload) = row.key, divmod(row.key["flags_and_payload"], 1 << 16)
    is_geneve = key["udp_port"] and payload == wire.ETHERNET_PAYLOAD and not flags & wire.GENEVE_VERSION
    size = (flags >> wire.GENEVE_LENGTH_SHIFT) * 4 if is_geneve else 0
    outer = _address(key["remote"]), _address(key["local"]), key["tos"], key["udp_port"], bool(key["checksummed"])
    return SourceMatch(OuterHeader(*outer, flags, payload, key["key"], _options(key, size)), _options(row.masks, size))


class UnderlayTables:
    def __init__(self, datapath: Datapath, schema: Schema, mac: bytes, leftovers: Leftovers | None = None) -> None:
        self._datapath, self._schema, self.mac = datapath, schema, mac
        self._endpoints, self._neighbours = schema.table("underlay_endpoint"), schema.table("neighbour")
        self._sources = schema.table("tunnel_source")
        self._listened_to: set[Endpoint] = set()
        endpoints, neighbours, self._leftover_sources = (
            leftovers.rows(table) if leftovers else [] for table in ("underlay_endpoint", "neighbour", "tunnel_source")
        )
        self._leftover_endpoints = {(r.key["mac"], r.key["address"], r.key["udp_port"]): r.entity for r in endpoints}
        self._leftover_neighbours = {_address(row.key["address"]): row for row in neighbours}

    def leftover_neighbours(self) -> dict[Address, bytes]:
        return {address: row.arguments["dst"].to_bytes(6) for address, row in self._leftover_neighbours.items()}

    def leftover_sources(self) -> list[tuple[SourceMatch, int, p4r.Entity]]:
        """Each with its id, or 0 if it is refused or not as `add_source` writes it."""
        found = []
        for row in self._leftover_sources:
            match = _source_match(row)
            is_ours = _key_of(self._source(match)) == _key_of(row.entity)
            found.append((match, row.arguments.get("source", 0) * is_ours, row.entity))
        return found

    def remove_leftovers(self, sources: Iterable[p4r.Entity]) -> None:
        """These, and the endpoints and neighbours that have not been set again."""
        neighbours = (row.entity for row in self._leftover_neighbours.values())
        writes.delete(self._datapath, [*sources, *self._leftover_endpoints.values(), *neighbours])
        self._leftover_endpoints, self._leftover_neighbours, self._leftover_sources = {}, {}, []

    def _endpoint(self, endpoint: Endpoint) -> p4r.Entity:
        mac, address, udp_port = endpoint.key
        entity = self._endpoints.exact_entry(mac=mac, address=address, udp_port=udp_port)
        self._schema.action("accept_endpoint").call(entity.table_entry, {})
        return entity

    def listen(self, endpoints: set[Endpoint]) -> None:
        """To these and no others."""
        if len(endpoints) > self._endpoints.size:
            raise P4vsError("the underlay has too many pairs of address and UDP port; give fewer dst_port values")
        writes.delete(self._datapath, [self._endpoint(each) for each in self._listened_to - endpoints])
        new = [each for each in endpoints - self._listened_to if not self._leftover_endpoints.pop(each.key, None)]
        writes.insert(self._datapath, [self._endpoint(each) for each in new])
        self._listened_to = endpoints

    def set_neighbour(self, address: Address, mac: bytes, is_new: bool) -> None:
        entity = self._neighbours.exact_entry(address=wide(address))
        macs = {"src": int.from_bytes(self.mac), "dst": int.from_bytes(mac)}
        self._schema.action("set_macs").call(entity.table_entry, macs)
        leftover = self._leftover_neighbours.pop(address, None)
        if not (leftover and leftover.arguments == macs):
            (writes.insert if is_new and not leftover else writes.modify)(self._datapath, [entity])

    def delete_neighbour(self, address: Address) -> None:
        writes.delete(self._datapath, [self._neighbours.exact_entry(address=wide(address))])

    def _source(self, match: SourceMatch) -> p4r.Entity:
        header = match.header
        entity = self._sources.exact_entry(
            eth_type=ETH_TYPES[header.remote.version],
            udp_port=header.udp_port,
            tos=header.tos,
            checksummed=header.checksummed,
            flags_and_payload=header.flags << 16 | header.payload,
            key=header.key,
            remote=wide(header.remote),
            local=wide(header.local),
        )
        entity.table_entry.priority = _PRIORITY
        values = option_fields(header.options)
        for name, mask in option_fields(match.options_mask).items():
            if mask:
                ternary = entity.table_entry.match.add(field_id=self._sources.member(name)).ternary
                ternary.value, ternary.mask = canonical(values[name]), canonical(mask)
        return entity

    def add_source(self, match: SourceMatch, verdict: int | Drop) -> None:
        entity = self._source(match)
        if isinstance(verdict, Drop):
            self._schema.action("refuse_source").call(entity.table_entry, {"event": Event[verdict.upper()]})
        else:
            self._schema.action("name_source").call(entity.table_entry, {"source": verdict})
        writes.insert(self._datapath, [entity])

    def delete_sources(self, matches: Iterable[SourceMatch]) -> None:
        writes.delete(self._datapath, [self._source(match) for match in matches])

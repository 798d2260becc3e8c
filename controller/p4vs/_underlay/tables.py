"""The underlay's tables in the P4 program."""

from collections.abc import Iterable
from typing import NamedTuple

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath
from p4vs._cache.events import Event
from p4vs._cache.tunnels import option_fields, wide
from p4vs._errors import P4vsError
from p4vs._p4runtime.schema import Schema, canonical
from p4vs._tunnels.arrivals import OuterHeader
from p4vs._tunnels.slots import Address
from p4vs._tunnels.wire import Drop
from p4vs._underlay.frames import ETH_TYPES

_PRIORITY = 1  # sources agree wherever they overlap


class Endpoint(NamedTuple):
    mac: bytes
    address: Address | None  # None for ARP
    udp_port: int  # 0 for all but UDP


class SourceMatch(NamedTuple):
    header: OuterHeader  # its options are masked
    options_mask: bytes


class UnderlayTables:
    def __init__(self, datapath: Datapath, schema: Schema, mac: bytes) -> None:
        self._datapath, self._schema, self._mac = datapath, schema, mac
        self._endpoints, self._neighbours = schema.table("underlay_endpoint"), schema.table("neighbour")
        self._sources = schema.table("tunnel_source")
        self._listened_to: set[Endpoint] = set()

    def _endpoint(self, endpoint: Endpoint) -> p4r.Entity:
        mac, address, udp_port = endpoint
        key = {"mac": int.from_bytes(mac), "address": wide(address) if address else 0, "udp_port": udp_port}
        entity = self._endpoints.exact_entry(**key)
        self._schema.action("accept_endpoint").call(entity.table_entry, {})
        return entity

    def listen(self, endpoints: set[Endpoint]) -> None:
        """To these and no others."""
        if len(endpoints) > self._endpoints.size:
            raise P4vsError("the underlay has too many pairs of address and UDP port; give fewer dst_port values")
        writes.delete(self._datapath, [self._endpoint(each) for each in self._listened_to - endpoints])
        writes.insert(self._datapath, [self._endpoint(each) for each in endpoints - self._listened_to])
        self._listened_to = endpoints

    def set_neighbour(self, address: Address, mac: bytes, is_new: bool) -> None:
        entity = self._neighbours.exact_entry(address=wide(address))
        macs = {"src": int.from_bytes(self._mac), "dst": int.from_bytes(mac)}
        self._schema.action("set_macs").call(entity.table_entry, macs)
        (writes.insert if is_new else writes.modify)(self._datapath, [entity])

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

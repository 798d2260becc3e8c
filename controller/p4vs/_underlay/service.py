"""Serves the packets that the tunnel passes of the P4 program send to the controller."""

from collections.abc import Iterable, Iterator, Mapping

from p4vs._cache.context import changed_context
from p4vs._cache.datapath import Datapath
from p4vs._cache.leftovers import Leftovers
from p4vs._cache.messages import Messages, Mode, Reason, Upcall
from p4vs._cache.port_map import UNDERLAY_PORT
from p4vs._cache.tunnels import Tunnels
from p4vs._p4runtime.encoding import PacketOut
from p4vs._rules.pipeline import Pipeline
from p4vs._tunnels.arrivals import Receiver
from p4vs._tunnels.encapsulation import Encapsulation, encapsulation
from p4vs._tunnels.slots import Address
from p4vs._tunnels.underlay import Underlay
from p4vs._tunnels.wire import Drop
from p4vs._underlay import frames
from p4vs._underlay.host import Claim, Host
from p4vs._underlay.neighbours import Neighbours
from p4vs._underlay.sources import Sources
from p4vs._underlay.tables import Endpoint, UnderlayTables

PacketOuts = Iterator[PacketOut]


def _receiver(pipeline: Pipeline) -> Receiver:
    return Receiver(pipeline.tunnels, pipeline.tlv_map, pipeline.tlv_maps)


class UnderlayService(Tunnels):
    def __init__(
        self,
        underlay: Underlay,
        pipeline: Pipeline,
        datapath: Datapath,
        messages: Messages,
        leftovers: Leftovers | None = None,
    ) -> None:
        super().__init__()
        self.underlay, self._messages, self._host = underlay, messages, Host(underlay)
        self._tables = UnderlayTables(datapath, messages.schema, underlay.mac, leftovers)
        self._neighbours = Neighbours(underlay, self._tables, self.ledger)
        self._sources = Sources(self._tables, _receiver(pipeline))
        self._answers = True
        self._listen(self._sources.receiver)

    def _listen(self, receiver: Receiver) -> None:
        udp_ports = {port.udp_port for port in receiver.ports.values()}
        ours = [interface.ip for interface in self.underlay.interfaces]
        endpoints = {Endpoint(self.underlay.mac, address, port) for address in ours for port in udp_ports}
        self._tables.listen(endpoints | {Endpoint(mac, address, 0) for mac, address in self._host.destinations()})

    def change_rules(self, pipeline: Pipeline) -> None:
        new, old = _receiver(pipeline), self._sources.receiver
        if (new.ports, new.tlv_maps) != (old.ports, old.tlv_maps):
            self._listen(new)
            self._sources.change_receiver(new, self.underlay.owns)

    def move(self, underlay: Underlay) -> None:
        """To addresses and routes of the host, which answers for them. The caller must revalidate every megaflow."""
        self._answers = False
        self.underlay, self._host, self._tables.mac = underlay, Host(underlay), underlay.mac
        self._neighbours.move(underlay)
        self._listen(self._sources.receiver)
        self._sources.change_receiver(self._sources.receiver, underlay.owns)

    def adopt(self, now: float) -> None:
        self.recall(self._tables.leftover_neighbours(), now)
        self._sources.adopt()

    def neighbours(self) -> Mapping[Address, bytes]:
        return self._neighbours.learned()

    def recall(self, neighbours: Mapping[Address, bytes], now: float) -> None:
        """The target's own entries are the later word."""
        self._neighbours.recall({**neighbours, **self._tables.leftover_neighbours()}, now)

    def encapsulation(self, port: int, tunnel: int) -> Encapsulation | Drop:
        receiver = self._sources.receiver
        if port not in receiver.ports:  # the rules changed while the packet was in a stage
            return Drop.NO_PORT
        return encapsulation(receiver.ports[port], tunnel, receiver.tlv_maps[port], self.underlay)

    def arrival(self, source: int) -> int | None:
        return self._sources.flows.get(source)

    def _sending(self, frames_out: Iterable[bytes]) -> PacketOuts:
        return (self._messages.send(frame, UNDERLAY_PORT) for frame in frames_out)

    def tend(self, now: float) -> PacketOuts:
        return self._sending(self._neighbours.tend(now))

    def give_up_waiting(self) -> None:
        self._neighbours.give_up_waiting()

    def answer(self, upcall: Upcall, now: float) -> PacketOuts:
        """The last packet-out returns the ticket."""
        self.upcalls += 1
        yield from self.tend(now)
        datagram, port = frames.read_datagram(upcall.frame), upcall.datapath_port
        if upcall.reason == Reason.NO_NEIGHBOUR:
            if datagram and (path := self.underlay.path_to(datagram.destination)):
                yield from self._sending(self._neighbours.send(upcall.frame, path.next_hop, now, port))
            else:
                self.ledger.drop(port, Drop.NO_ROUTE)
        elif datagram and (found := frames.read_tunnel(datagram)):
            header, inner = found
            source = self._sources.learn(header) if self.underlay.owns(header.local) else Drop.NO_PORT
            if not isinstance(source, Drop):
                yield from self._sending(self._neighbours.learn(Claim(header.remote, upcall.frame[6:12], True), now))
                arrived = upcall._replace(frame=inner, context=changed_context(b"", tunnel_source=source))
                yield self._messages.resume(arrived, 0, Mode.RECEIVE)
                return
            self.ledger.drop(port, source)
        else:
            claim, reply = self._host.hear(upcall.frame)
            reply = reply if self._answers else None
            self.ledger.taken["underlay_host"] += 1
            self.ledger.made["underlay_host"] += bool(reply)
            yield from self._sending([reply] if reply else [])
            yield from self._sending(self._neighbours.learn(claim, now) if claim else [])
        yield self._messages.resume(upcall._replace(frame=upcall.frame[: frames.ETHERNET_BYTES], context=b""), 0)

"""Turns misses away while the controller cannot answer them, so that no packet that would hit waits behind one."""

import threading
from collections.abc import Callable

from p4vs._cache.messages import Messages, Reason, Upcall
from p4vs._drops.ledger import Ledger
from p4vs._errors import P4vsError
from p4vs._flow.frame import extract
from p4vs._flow.protocols import BFD_PORT, ETH_SLOW, UDP
from p4vs._flow.slots import ETH_TYPE, NW_PROTO, SLOTS
from p4vs._p4runtime.encoding import PacketOut
from p4vs._p4runtime.packet_in import PacketIn
from p4vs._switch.inbox import Inbox
from p4vs._underlay import frames

_DROP = 0  # no action list has this id


def _is_tunnelled(upcall: Upcall) -> bool:
    datagram = frames.read_datagram(upcall.frame) if upcall.reason == Reason.UNDERLAY else None
    return bool(datagram and frames.read_tunnel(datagram))


def _may_be_a_link_protocol(upcall: Upcall) -> bool:
    flow = extract(upcall.frame, 0) if upcall.reason == Reason.MISS else 0
    return ETH_TYPE.get(flow) == ETH_SLOW or (NW_PROTO.get(flow), SLOTS["tp_dst"].get(flow)) == (UDP, BFD_PORT)


class Gate:
    """It stands before the inbox, on the client's thread. It is made closed."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._is_open, self._lock = inbox, False, threading.Lock()
        self.ledger = Ledger()
        self._early: list[PacketIn] = []
        self._turn_away: Callable[[PacketIn], None] = self._early.append

    def take(self, item: PacketIn | P4vsError) -> None:
        if self._is_open or isinstance(item, P4vsError):
            self._inbox.put(item)
        else:
            with self._lock:
                self._turn_away(item)

    def answer_with(self, messages: Messages, send: Callable[[PacketOut], None]) -> None:
        def turn_away(packet: PacketIn) -> None:
            upcall = messages.upcall(packet)
            if _may_be_a_link_protocol(upcall):  # or the far end would give the link up
                self._inbox.put(packet)
                return
            if any(upcall.ticket):
                send(messages.resume(upcall._replace(frame=upcall.frame[: frames.ETHERNET_BYTES], context=b""), _DROP))
            if upcall.reason in (Reason.MISS, Reason.PUNT) or _is_tunnelled(upcall):
                self.ledger.drop(upcall.datapath_port, "restoring")
            else:  # fences, and the underlay's ARP, need no rules
                self._inbox.put(packet)

        with self._lock:
            self._turn_away = turn_away
            while self._early:
                turn_away(self._early.pop(0))

    def open(self) -> None:
        self._is_open = True

"""A packet that missed: its flow, and the packet-outs that send it on its way.

When the controller runs an action list itself, the stages are still the datapath's. A packet goes
through one by a packet-out, and comes back as a miss, with a `recirc_id` that no megaflow has.
"""

import logging
from collections.abc import Callable, Iterable, Iterator

from p4vs._cache.action_lists import ActionList, ActionLists
from p4vs._cache.context import changed_context, context_field, context_flow
from p4vs._cache.messages import Messages, Reason, Upcall
from p4vs._cache.plans import make_plan
from p4vs._cache.port_map import CPU_PORT
from p4vs._cache.tunnels import Tunnels
from p4vs._drops.ledger import Ledger
from p4vs._flow.frame import extract
from p4vs._flow.port_numbers import NONE, UNDERLAY
from p4vs._p4runtime.encoding import PacketOut
from p4vs._translation.dead_ends import ending_in
from p4vs._translation.drops import Dropped, Why
from p4vs._translation.execute import sent_frame
from p4vs._translation.replicas import NO_REWRITE, Recirculate, Replica, Through, Truncate

log = logging.getLogger(__name__)

FIRST_PRIVATE_RECIRC_ID = 0xFFFF_0000
_PRIVATE_IDS = 0x1_0000
_DROP = 0  # no action list has this id
_NO_TICKET = b"\0"
_STALE = ending_in((), Dropped(Why.STALE_PASS))

Replicas = tuple[Replica, ...]


class _Remainders:
    """What is left to do to packets that are in a stage. When the ids run out, the oldest is forgotten."""

    def __init__(self) -> None:
        self.by_id: dict[int, Replicas] = {}
        self._ids: dict[Replicas, int] = {}  # the oldest first

    def id_of(self, replicas: Replicas) -> int:
        number = self._ids.pop(replicas, FIRST_PRIVATE_RECIRC_ID + len(self.by_id))
        if number == FIRST_PRIVATE_RECIRC_ID + _PRIVATE_IDS:
            number = self._ids.pop(next(iter(self._ids)))
        self._ids[replicas], self.by_id[number] = number, replicas
        return number


class Upcalls:
    def __init__(self, messages: Messages, action_lists: ActionLists, tunnels: Tunnels) -> None:
        self._messages, self._action_lists, self._tunnels = messages, action_lists, tunnels
        self._remainders = _Remainders()
        self.ledger = Ledger()
        # For a target whose connection tracker needs help.
        self.answer_tracker: Callable[[Upcall], Iterable[PacketOut]] = lambda _: ()
        self.from_tracker = 0

    def flow_of(self, upcall: Upcall) -> int | None:
        """None if there is nothing to translate, and then `finish` takes the packet."""
        if upcall.context and (upcall.reason or context_field(upcall.context, "recirc_id") >= FIRST_PRIVATE_RECIRC_ID):
            return None
        return self._flow(upcall, upcall.context)

    def punted(self, upcall: Upcall) -> int | None:
        """The flow of a packet for the OpenFlow controller or a flow log, with its Punt's `recirc_id`."""
        if upcall.reason not in (Reason.PUNT, Reason.SAMPLE):
            return None
        recirc_id = context_field(upcall.context, "stage_argument")
        return self._flow(upcall, changed_context(upcall.context, recirc_id=recirc_id))

    def _flow(self, upcall: Upcall, context: bytes) -> int | None:
        port = self._messages.ports.of_key_port(upcall.datapath_port)
        if port is None:
            return None
        if not context:
            return extract(upcall.frame, port)
        if port != UNDERLAY:
            return extract(upcall.frame, port) | context_flow(context)
        arrival = self._tunnels.arrival(context_field(context, "tunnel_source"))
        return arrival and extract(upcall.frame, 0) | context_flow(context) | arrival

    def inject(self, frame: bytes, replicas: Replicas, drop: Dropped | None = None) -> Iterator[PacketOut]:
        """Runs actions on a frame of the controller's own. In later passes its port is CONTROLLER."""
        self.ledger.made["packet_outs"] += 1
        return self.execute(Upcall(frame, CPU_PORT, _NO_TICKET), replicas, drop)

    def absorb(self, upcall: Upcall, replicas: Replicas) -> Iterator[PacketOut]:
        """For a frame of LACP or BFD. Its replicas are the mirrors'."""
        self.ledger.taken["link_protocols"] += 1
        self.ledger.made["copies"] += 1
        return self.execute(upcall, replicas)

    def finish(self, upcall: Upcall) -> Iterable[PacketOut]:
        """Goes on with a fence, or a packet that is in a stage or back from one. Any other is dropped."""
        if upcall.reason == Reason.CT_QUESTION:
            self.from_tracker += 1
            return self.answer_tracker(upcall)
        if upcall.reason == Reason.FENCE:
            again = self._messages.fence_again(upcall)
            self.ledger.taken["fences"] += not again
            return again
        if upcall.reason != Reason.MISS:
            self.ledger.taken["samples" if upcall.reason == Reason.SAMPLE else "packet_ins"] += 1
            return ()
        replicas = self._remainders.by_id.get(context_field(upcall.context, "recirc_id"), ())
        if replicas:  # its way back is not one of the rules' recirculations
            count = max(context_field(upcall.context, "recirculations") - 1, 0)
            upcall = upcall._replace(context=changed_context(upcall.context, recirculations=count))
        return self.execute(upcall, replicas or _STALE)

    def resume(self, upcall: Upcall, actions: ActionList | None) -> PacketOut:
        """Has the target run an action list on the packet, or drop it, and release what waits behind it."""
        return self._messages.resume(upcall, actions.id if actions else _DROP)

    def execute(self, upcall: Upcall, replicas: Replicas, drop: Dropped | None = None) -> Iterator[PacketOut]:
        """Runs the actions here, for what the target cannot do or has no room for."""
        replicas = ending_in(replicas, drop)
        self.ledger.made["copies"] += len(replicas) - 1
        for replica in replicas:
            frame = sent_frame(upcall.frame, replica)
            if isinstance(replica.end, Truncate | None):
                yield self._messages.send(frame, self._messages.ports.output(replica.port))
            elif actions := self._only_the_end(replica):
                yield self.resume(upcall._replace(frame=frame, ticket=_NO_TICKET), actions)
            else:
                self.ledger.drop(upcall.datapath_port, "action_lists_full")
        if any(upcall.ticket):
            yield self.resume(upcall, None)

    def _only_the_end(self, replica: Replica) -> ActionList | None:
        end = replica.end
        if isinstance(end, Through) and end.then:
            end = Through(end.stage, (Replica(NONE, NO_REWRITE, Recirculate(self._remainders.id_of(end.then))),))
        plan = make_plan(
            0, (Replica(replica.port, NO_REWRITE, end),), self._messages.ports, self._tunnels, max_replicas=1
        )
        actions = self._action_lists.provide([plan]).get(plan) if plan else None
        if actions is None:
            log.warning("a packet was dropped, since the target has no room for another action list")
        return actions

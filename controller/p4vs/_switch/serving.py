"""One turn after another of the live switch's work: upcalls, OpenFlow, revalidation and sweeps."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import inf
from pathlib import Path

from p4vs._cache.messages import Reason, Upcall
from p4vs._control.commands import all_commands
from p4vs._control_socket import Commands, serving_commands
from p4vs._ipfix.exporter import Exporter
from p4vs._openflow.agent import Agent
from p4vs._openflow.service import OpenFlowOptions, Service
from p4vs._openflow.switch import Switch, Work
from p4vs._recent import KEPT_SECONDS, forget_recent, return_free_memory
from p4vs._switch.controller import Controller
from p4vs._switch.fences import Fences
from p4vs._switch.links import watching_links
from p4vs._switch.port_view import PortView
from p4vs._translation.replicas import SAMPLE
from p4vs._translation.samples import SamplePoint


class Serving:
    def __init__(self, controller: Controller, devices: Mapping[int, str], options: OpenFlowOptions) -> None:
        self._controller, self._cache = controller, controller.cache
        self._fences, self.ports = Fences(controller), PortView(controller, devices)
        controller.inbox.serve_ports_in_turn(controller.messages.schema.packet_header("packet_in").member("in_port"))
        self._cache.repairs.drain = self._fences.drain
        self._cache.set_clock(time.monotonic())
        self._cache.sweeper.keeps_ages = True
        self._exporter = Exporter(self._cache.settings.collectors)
        rest = options.datapath_id, options.packet_in_limit, self._statistics
        self.agent = Agent(
            Switch(self._cache, self.ports, controller.connections, time.monotonic, self._barrier, *rest)
        )
        self._forget_at = time.monotonic() + KEPT_SECONDS
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self.service = Service(self.agent, options, self._bell)
        self.on_links: Callable[[], None] = lambda: None
        self.tend_links: Callable[[float], float] = lambda _: inf  # takes the time, and says how long it can wait
        self._follow_links()

    @contextmanager
    def opened(
        self, control_socket: Path | None, more_commands: Commands, second_socket: Path | None = None
    ) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(self._exporter)
            stack.enter_context(watching_links(self._controller, self._follow_links))
            for path in filter(None, (control_socket, second_socket)):
                commands = all_commands(self.agent.switch, self._controller.inbox.put)
                stack.enter_context(serving_commands(path, {**commands, **more_commands}))
            stack.enter_context(self.service)
            yield

    def turn(self) -> None:
        """Waits for work, and does a bounded piece of each kind."""
        controller, cache, now = self._controller, self._cache, time.monotonic()
        timeout = min(cache.next_sweep() - now, cache.ahead.next_due() - now, self._fences.tend(now))
        timeout = min(timeout, self._exporter.tend(now), self.tend_links(now))
        is_idle = controller.inbox.ring_when_filled(self._bell) and cache.is_settled
        self.service.serve(timeout if is_idle else 0)
        controller.serve(0, time.monotonic, self._take_notice)
        cache.work()
        if (now := time.monotonic()) >= cache.next_sweep():
            cache.sweep(now)
            cache.sweeper.adapt_flow_limit(time.monotonic() - now)
        elif now >= cache.ahead.next_due() and cache.is_settled:
            cache.set_clock(now)
            cache.ahead.work()
            cache.ahead.charge(time.monotonic() - now)
        if now >= self._forget_at:
            self._forget_at = now + KEPT_SECONDS
            forget_recent()
            cache.counts.drop_causes.forget_departed(cache.translator.memory.has)
            return_free_memory()
        for packet_out in cache.tunnels.tend(now):
            controller.client.send(packet_out)

    def _barrier(self) -> Work:
        yield from self.agent.switch.settled()
        yield from self._fences.wait()

    def _take_notice(self, upcall: Upcall) -> None:
        self._fences.note(upcall)
        if (flow := self._cache.upcalls.punted(upcall)) is None:
            return
        if upcall.reason != Reason.SAMPLE:
            self.agent.packet_in(upcall.frame, flow)
        elif (frozen := self._cache.translator.frozen_state(flow)) and frozen.punt and frozen.punt.reason == SAMPLE:
            self._exporter.take(SamplePoint.of_punt(frozen.punt), flow, len(upcall.frame))

    def _statistics(self) -> dict[str, object]:
        return self._controller.statistics(self.agent.drops) | {"ipfix": dict(self._exporter.counts)}

    def _follow_links(self) -> None:
        self.ports.refresh()
        self.agent.configure(replace(self._cache.translator.settings, links_down=self.ports.links_down()))
        self.agent.tell_ports()
        self.on_links()

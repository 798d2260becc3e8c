"""Brings up a controller on a target: one that we start, or one that runs already."""

import gc
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.adoption import adopt
from p4vs._cache.by_port import set_budgets
from p4vs._cache.cache import Cache, CacheSettings
from p4vs._cache.leftovers import Leftovers
from p4vs._cache.messages import Messages
from p4vs._cache.microflows import SAMPLE_DIGEST
from p4vs._cache.port_map import PortMap
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import UNDERLAY
from p4vs._kernel.loading import load_kernel
from p4vs._p4runtime.arbitration import Candidacy
from p4vs._p4runtime.channels import Address
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.runtime_statistics import RuntimeStatistics, read_runtime_statistics
from p4vs._p4runtime.schema import Schema
from p4vs._p4runtime.standby import seated
from p4vs._switch.controller import Controller
from p4vs._switch.devices import Devices
from p4vs._switch.gate import Gate
from p4vs._switch.inbox import Inbox
from p4vs._targets.launch import Launch, Replaceable, Running, Target, adapter_of
from p4vs._tenants.budgets import Budgets
from p4vs._translation.lasting_ids import LastingIds
from p4vs._translation.translator import Translator
from p4vs._tunnels.underlay import NO_UNDERLAY
from p4vs._underlay.service import UnderlayService
from p4vs._upgrades.attachment import Attachment
from p4vs._upgrades.instance import Instance
from p4vs._upgrades.supervisor import Supervisor
from p4vs_compiler.p4c import P4Program

log = logging.getLogger(__name__)

LoadRules = Callable[[Sequence[int]], Translator]  # given the ports that have a device
_ALONE = Candidacy()


@dataclass(frozen=True)
class Session:
    running: Running
    controller: Controller
    supervisor: Supervisor | None = None


@dataclass(frozen=True)
class AttachedSession:
    controller: Controller
    attachment: Attachment | None  # for a target that can be replaced


def _check_underlay(ports: PortMap, settings: CacheSettings) -> None:
    if settings.underlay != NO_UNDERLAY and (UNDERLAY in ports.to_datapath) != bool(settings.underlay):
        raise P4vsError("tunnels need both --port underlay=DEVICE and --underlay-ip IP/LENGTH; give the other too")


def _cache(
    translator: Translator,
    client: Client,
    messages: Messages,
    target: Target,
    settings: CacheSettings,
    leftovers: Leftovers | None = None,
) -> Cache:
    _check_underlay(messages.ports, settings)
    if reason := load_kernel():
        log.warning("misses will be slower, since the translation kernel is missing: %s", reason)
    tunnels = (
        UnderlayService(settings.underlay, translator.pipeline, client, messages, leftovers)
        if settings.underlay
        else None
    )
    return Cache(translator, client, messages, target.LIMITS, settings, tunnels, leftovers)


@contextmanager
def _filling_the_cache() -> Iterator[None]:
    """What that makes lives long and has no garbage, so the collector would only pause the switch to walk it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _compile(cache: Cache) -> None:
    if cache.compile_budget:
        with _filling_the_cache():
            cache.ahead.fill()


def _adopt(cache: Cache, leftovers: Leftovers, gate: Gate) -> None:
    cache.end_wait = lambda: None
    cache.set_clock(time.monotonic())
    with _filling_the_cache():
        outcome = adopt(cache, leftovers, before_writing=gate.open)
    if outcome.found:
        log.info("%s", outcome)


def _fill_microflows(controller: Controller, program: P4Program) -> None:
    """If the program offers samples. Our runtime needs none, since it keeps hints itself."""
    microflows = controller.cache.microflows
    for digest in program.p4info.digests:
        if digest.preamble.name == SAMPLE_DIGEST:
            controller.client.on_digest = lambda got: controller.inbox.offer(partial(microflows.take_samples, got))
            microflows.ask_for_samples(digest.preamble.id)


@contextmanager
def started(
    target: Target,
    launch: Launch,
    translator: Translator,
    settings: CacheSettings,
    inbox: Inbox,
    restarts: int | None = None,
) -> Iterator[Session]:
    """With a limit on `restarts`, a target that can be replaced gets a supervisor."""
    messages = Messages(Schema(launch.program.p4info), launch.ports)
    program = adapter_of(target).for_controller(launch.program)
    launch = replace(launch, program=program, await_controller=True)
    compiles = settings.compile_budget > 0
    with ExitStack() as stack:
        first = stack.enter_context(Instance(target, launch, inbox.put, returns_tickets=not compiles))
        running, client, supervisor = first.running, first.client, None
        statistics = running.statistics or partial(read_runtime_statistics, client)
        if restarts is not None and isinstance(target, Replaceable):
            supervisor = stack.enter_context(Supervisor(target, first, messages, inbox, restarts))
            client, statistics = supervisor.client, supervisor.statistics
        cache = _cache(translator, client, messages, target, settings)
        if compiles:
            _compile(cache)
            client.start_returning_tickets()
        connections = adapter_of(target).connection_table(client, messages, cache.upcalls)
        connections.set_limits(settings.connection_limits)
        set_budgets(cache, connections, cache.admission.budgets)
        devices = Devices(client, statistics().ports)
        controller = Controller(inbox, client, messages, cache, connections, statistics, devices)
        _fill_microflows(controller, program)
        if supervisor:
            supervisor.watch(controller)
        yield Session(running, controller, supervisor)


def _delete_groups(client: Client) -> None:
    """bmv2 forgets them when a program is loaded, yet keeps their replicas."""
    every_group = p4r.Entity()
    every_group.packet_replication_engine_entry.multicast_group_entry.SetInParent()
    writes.delete(client, list(client.read([every_group])))


def _survey(target: Target, client: Client) -> tuple[P4Program, Callable[[], RuntimeStatistics], PortMap]:
    if (program := client.loaded_program()) is None:
        raise P4vsError(f"the target at {client.address} has no P4 program; start it with `p4vs datapath`")
    statistics = adapter_of(target).find_ports(client, program)
    return program, statistics, PortMap({port.label: port.number for port in statistics().ports})


def rehearse(target: Target, address: Address, load_rules: LoadRules, settings: CacheSettings) -> None:
    """Finds what does not fit the target before any seat is taken, so that such a controller deposes nobody."""
    with closing(Client(address, lambda _: None)) as client:
        client.await_answer()
        *_, ports = _survey(target, client)
    _check_underlay(ports, settings)
    Budgets().changed(settings.budgets, load_rules(ports.numbers).pipeline)


@contextmanager
def attached(
    target: Target,
    address: Address,
    load_rules: LoadRules,
    settings: CacheSettings,
    inbox: Inbox,
    candidacy: Candidacy = _ALONE,
    waits: bool = False,
) -> Iterator[AttachedSession]:
    """If it `waits`, the target forwards by what an earlier controller left, until the cache's `end_wait`."""
    gate = Gate(inbox)
    with seated(address, gate.take, candidacy) as first, ExitStack() as stack:
        (program, statistics, ports), adapter = _survey(target, first), adapter_of(target)
        messages = Messages(Schema(program.p4info), ports)
        client, attachment = first, None
        if isinstance(target, Replaceable):
            attachment = stack.enter_context(Attachment(first, program, messages, inbox))
            client, statistics = attachment.client, attachment.statistics
        gate.answer_with(messages, client.send)
        translator = load_rules(ports.numbers)
        translator.recirculation = LastingIds()
        if adapter.can_adopt(first, program):
            writes.zero_counters(client, (each.preamble.id for each in program.p4info.counters))
        else:
            program = adapter.for_controller(program)
            _delete_groups(client)
            first.load(program)
        leftovers = Leftovers(client, messages.schema)
        cache = _cache(translator, client, messages, target, settings, leftovers)
        cache.end_wait = partial(_adopt, cache, leftovers, gate)
        del leftovers  # it is large, and not wanted once it is adopted
        connections = adapter.connection_table(client, messages, cache.upcalls)
        connections.set_limits(settings.connection_limits)
        set_budgets(cache, connections, cache.admission.budgets)
        before = statistics()
        devices = Devices(client, before.ports)
        controller = Controller(inbox, client, messages, cache, connections, statistics, devices, before, gate.ledger)
        _fill_microflows(controller, program)
        if attachment:
            attachment.watch(controller)
        if not waits:
            cache.end_wait()
        yield AttachedSession(controller, attachment)

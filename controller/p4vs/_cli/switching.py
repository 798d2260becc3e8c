"""The commands that start a target: replay, run and datapath.

Each imports what it needs when it runs, since gRPC would slow the start of every other command.
"""

import logging
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from p4vs._addresses import check_socket_path
from p4vs._cache.port_map import PortMap
from p4vs._captures.reading import Capture
from p4vs._cli import access, flow_logs, openflow, options, ovsdb, restarts, underlay
from p4vs._cli.budgets import Budgets, budget_settings
from p4vs._cli.connections import MaxConnections, ZoneLimits, connection_limits
from p4vs._cli.options import Bindings, RuleSource
from p4vs._cli.progress import with_progress
from p4vs._cli.upgrade import MAX_RESTARTS, MaxRestarts
from p4vs._control_socket import serving_commands
from p4vs._defaults import BUFFERS, COMPILE_BUDGET, FLOW_LIMIT, MAX_IDLE_MS, PACKET_IN_LIMIT, SAMPLE_LIMIT
from p4vs._errors import InUseError, P4vsError
from p4vs._flow.port_numbers import UNDERLAY, UNDERLAY_NAME
from p4vs._ipfix.collectors import parse_collectors
from p4vs._service_manager import say_ready
from p4vs._translation.translator import Translator
from p4vs._tunnels.underlay import NO_UNDERLAY

log = logging.getLogger(__name__)


def replay(
    rules: options.Rules,
    inputs: Annotated[list[str], typer.Option("--in", metavar="PORT=FILE", help="A capture and its input port.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets N.pcap for each port N, and stats.json.")],
    target: options.TargetName = "dpdk",
    switch: options.Switch = None,
    program: options.ProgramFile = None,
    ports: options.PortsFile = None,
    flow_limit: options.FlowLimit = FLOW_LIMIT,
    compile_budget: options.CompileBudget = COMPILE_BUDGET,
    max_idle: options.MaxIdle = MAX_IDLE_MS,
    max_connections: MaxConnections = None,
    zone_limit: ZoneLimits = None,
    budget: Budgets = None,
    without: options.Without = None,
    vlan_limit: options.VlanLimit = 1,
    addresses: underlay.Addresses = None,
    routes: underlay.Routes = None,
    neighbours: underlay.FixedNeighbours = None,
    mac: underlay.Mac = None,
) -> None:
    """Run captures through the real switch."""
    from p4vs._cache.cache import CacheSettings
    from p4vs._p4runtime.program import load_program
    from p4vs._switch.replay import replay as run_captures
    from p4vs._targets.launch import find_target

    chosen, bindings = find_target(target), Bindings("--in", "FILE", inputs)
    translator = RuleSource(rules, ports, without, vlan_limit).translator(bindings.numbers())
    captures = [Capture(Path(file), port) for port, file in bindings.resolve(translator.pipeline)]
    network = underlay.UnderlayOptions(addresses, routes, neighbours, mac)
    network.check(translator.pipeline, has_port=any(capture.port == UNDERLAY for capture in captures))
    limits = connection_limits(max_connections, zone_limit)
    settings = CacheSettings(
        flow_limit, max_idle / 1000, limits, network.underlay(), compile_budget, budget_settings(budget)
    )
    watched = partial(with_progress, total=sum(capture.count for capture in captures), description="Replaying")
    statistics = run_captures(
        chosen, load_program(program, target), translator, settings, captures, out, switch, watched
    )
    shown = ("packets", "microflow_hits", "megaflow_hits", "upcalls", "megaflows", "masks")
    print(", ".join(f"{statistics[name]} {name.replace('_', ' ')}" for name in shown))


def run(
    rules: options.OptionalRules = None,
    port: options.Devices = None,
    target: options.TargetName = "dpdk",
    switch: options.Switch = None,
    program: options.ProgramFile = None,
    cores: options.Cores = None,
    max_sleep: options.MaxSleep = 0,
    listen: openflow.Listen = None,
    controller: openflow.Controllers = None,
    fail_mode: openflow.FailMode = openflow.Mode.SECURE,
    datapath_id: openflow.DatapathId = "1",
    packet_in_limit: openflow.PacketInLimit = PACKET_IN_LIMIT,
    private_key: access.PrivateKey = None,
    certificate: access.Certificate = None,
    ca_cert: access.CaCert = None,
    server_name: access.ServerName = None,
    unixctl: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A control socket, for `p4vs connections` and ovs-appctl.")
    ] = None,
    p4runtime: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Attach to a running target instead of starting one.")
    ] = None,
    ports: options.PortsFile = None,
    flow_limit: options.FlowLimit = FLOW_LIMIT,
    compile_budget: options.CompileBudget = COMPILE_BUDGET,
    max_idle: options.MaxIdle = MAX_IDLE_MS,
    buffers: options.Buffers = BUFFERS,
    max_connections: MaxConnections = None,
    zone_limit: ZoneLimits = None,
    budget: Budgets = None,
    without: options.Without = None,
    vlan_limit: options.VlanLimit = 1,
    addresses: underlay.Addresses = None,
    routes: underlay.Routes = None,
    neighbours: underlay.FixedNeighbours = None,
    mac: underlay.Mac = None,
    state: restarts.State = None,
    standby: restarts.Standby = False,
    election_id: restarts.ElectionId = None,
    flow_restore_wait: restarts.FlowRestoreWait = None,
    watchdog: restarts.WatchdogSeconds = None,
    max_restarts: MaxRestarts = MAX_RESTARTS,
    metrics: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Serve Prometheus metrics on PORT, IP:PORT or unix:PATH.")
    ] = None,
    ipfix: flow_logs.Collectors = None,
    sample_limit: flow_logs.SampleLimit = SAMPLE_LIMIT,
    database: ovsdb.Address = None,
) -> None:
    """Run the live switch. SIGHUP reads RULES again, and SIGUSR1 logs statistics."""
    bindings = Bindings("--port", "DEVICE", port)
    if database is not None:
        replaced: dict[str, object] = {
            "RULES": rules,
            "--ports": ports,
            "--listen": listen,
            "--controller": controller,
            "--state": state,
        }
        replaced |= {"--fail-mode": fail_mode is not openflow.Mode.SECURE, "--datapath-id": datapath_id != "1"}
        ovsdb.check(target, bindings, replaced | {"--standby": standby, "--election-id": election_id})
    if p4runtime and (port or cores or max_sleep or program or switch):
        raise P4vsError(
            "that target runs already; give --port, --cores, --max-sleep, --program and --switch to `p4vs datapath`"
        )
    if not (p4runtime or port or database):
        raise P4vsError("the switch has no ports; give --port N=IFNAME or --port N=dpdk:DEVARGS, or --ovsdb")
    restart = restarts.RestartArguments(state, standby, election_id, flow_restore_wait, watchdog)
    restart.check(attaches=bool(p4runtime), has_control_socket=bool(unixctl))

    from p4vs._cache.cache import CacheSettings
    from p4vs._monitoring.endpoint import check_free, metrics_address
    from p4vs._p4runtime.program import load_program
    from p4vs._switch.live import LiveSwitch
    from p4vs._switch.session import LoadRules, rehearse
    from p4vs._targets.launch import Launch, find_target

    chosen, source, cpus = (
        find_target(target),
        RuleSource(rules, ports, without, vlan_limit),
        options.forwarding_cores(cores),
    )

    network = underlay.UnderlayOptions(addresses, routes, neighbours, mac)

    def load_rules(bound: Sequence[int], load: LoadRules = source.translator) -> Translator:
        translator = load(bound)
        for number in bound:
            options.ordinary_port(translator.pipeline, number)
        network.check(translator.pipeline)
        return translator

    credentials = private_key, certificate, ca_cert
    wanted = openflow.OpenFlowArguments(listen, controller, fail_mode, datapath_id, packet_in_limit, credentials)
    protocol = wanted.options(restart.follows_another)
    remote = (
        access.P4RuntimeAddress(p4runtime, credentials).to_reach(server_name, wanted.has_tls) if p4runtime else None
    )
    scraped_at = None if metrics is None else metrics_address(metrics)
    if unixctl:
        with suppress(*[InUseError] * restart.follows_another):
            check_socket_path(unixctl)
    if scraped_at:
        with suppress(*[InUseError] * restart.follows_another):
            check_free(scraped_at)
    limits = connection_limits(max_connections, zone_limit)
    settings = CacheSettings(
        flow_limit,
        max_idle / 1000,
        limits,
        network.underlay(dict(bindings.pairs).get(UNDERLAY_NAME)) or (NO_UNDERLAY if database else None),
        compile_budget,
        budgets=budget_settings(budget),
        collectors=parse_collectors(ipfix or ()),
        sample_limit=sample_limit,
    )
    expects_rules = rules is None and bool(listen or controller)
    with (
        suppress(KeyboardInterrupt),
        ovsdb.following(database, credentials) as followed,
        restart.continuity(expects_rules) as continuity,
    ):
        live = LiveSwitch(load_rules, settings, protocol, source.can_be_read_again, unixctl, continuity, scraped_at)
        first_rules = restart.first_rules(continuity, source.translator, has_rules=rules is not None)
        if followed:
            followed.take_charge(live)
            first_rules = partial(ovsdb.empty_fabric, source)
            if not remote:
                cpus, max_sleep = options.forwarding_cores(cores or followed.cores), max_sleep or followed.max_sleep
        if remote and restart.follows_another and not source.has_pipe:
            trial = restart.first_rules(continuity, source.translator, has_rules=rules is not None, takes=False)
            rehearse(chosen, remote, partial(load_rules, load=trial), settings)
        if remote:
            live.attach(chosen, remote, first_rules if followed else partial(load_rules, load=first_rules))
        else:
            translator = first_rules(bindings.numbers())
            devices = options.devices_by_port(bindings, translator.pipeline)
            network.check(translator.pipeline, has_port=UNDERLAY in devices)
            live.start(
                chosen,
                Launch(
                    load_program(program, target),
                    PortMap.of(devices),
                    devices,
                    cores=cpus,
                    max_sleep=max_sleep,
                    buffers=buffers,
                    switch=switch and switch.absolute(),
                    source=program and program.absolute(),
                ),
                translator,
                max_restarts,
            )


def datapath(
    p4runtime: Annotated[str, typer.Option(metavar="ADDRESS", help="Serve on PORT, HOST:PORT or unix:PATH.")],
    port: options.Devices = None,
    target: options.TargetName = "dpdk",
    switch: options.Switch = None,
    program: options.ProgramFile = None,
    cores: options.Cores = None,
    max_sleep: options.MaxSleep = 0,
    ports: options.PortsFile = None,
    buffers: options.Buffers = BUFFERS,
    private_key: access.PrivateKey = None,
    certificate: access.Certificate = None,
    ca_cert: access.CaCert = None,
    socket_owner: access.SocketOwner = None,
    unixctl: Annotated[Path | None, typer.Option(metavar="PATH", help="A control socket, for `p4vs upgrade`.")] = None,
) -> None:
    """Run the target alone, serving P4Runtime as device 1 with the program loaded."""
    from p4vs._p4runtime.program import load_program
    from p4vs._targets.launch import Launch, find_target
    from p4vs._targets.process import stay_off
    from p4vs._upgrades.commands import lone_datapath_commands
    from p4vs._upgrades.lone_datapath import LoneDatapath

    chosen, bindings = find_target(target), Bindings("--port", "DEVICE", port)
    devices = options.devices_by_port(bindings, RuleSource(None, ports).pipeline(bindings.numbers()))
    address = access.P4RuntimeAddress(p4runtime, (private_key, certificate, ca_cert))
    owner, cpus = address.owner(socket_owner), options.forwarding_cores(cores)
    launch = Launch(
        load_program(program, target),
        PortMap.of(devices),
        devices,
        address=address.plain,
        credentials=address.to_serve(),
        cores=cpus,
        max_sleep=max_sleep,
        buffers=buffers,
        switch=switch,
        source=program and program.absolute(),
    )
    if unixctl:
        check_socket_path(unixctl)
    lone = LoneDatapath(chosen, launch, on_listening=lambda: None if owner is None else address.give_to(owner))
    with (
        suppress(KeyboardInterrupt),
        lone,
        serving_commands(unixctl, lone_datapath_commands(lone)) if unixctl else nullcontext(),
    ):
        stay_off(cpus)
        address.warn_if_exposed()
        for number, in_datapath in launch.ports.to_datapath.items():
            if number not in (in_datapath, UNDERLAY):
                log.info("port %d is port %d in the P4 program", number, in_datapath)
        log.info("serving P4Runtime at %s%s", "ssl:" if launch.credentials else "", lone.address)
        say_ready()
        raise lone.death()  # which waits for it

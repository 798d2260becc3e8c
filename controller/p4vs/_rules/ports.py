"""The switch's ports, and ports.txt."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow import port_numbers
from p4vs._flow.protocols import ETH_QINQ
from p4vs._flow.words import quoted, unknown
from p4vs._rules.meters import Meter
from p4vs._rules.port_settings import SETTINGS, read_settings
from p4vs._tunnels.ports import TunnelPort
from p4vs._tunnels.settings import OPTION_NAMES

ORDINARY = "dummy"
KINDS = (ORDINARY, "vxlan", "geneve", "gre")


class Queue(NamedTuple):
    label: int  # of the datapath port that stands for it; 0 if nothing shapes it
    dscp: int | None


class TunnelHost(NamedTuple):
    """For the internal port that has the tunnels' addresses. Their packets never reach its device."""

    label: int  # of the datapath port that leads to the underlay's, and back
    addresses: frozenset[tuple[int, int]]  # each with its Ethernet type
    udp_ports: frozenset[int]  # 0 for GRE


@dataclass(frozen=True, slots=True)
class Port:
    number: int
    name: str
    kind: str = ORDINARY
    options: dict[str, str] = field(default_factory=dict, hash=False)  # as written
    vlan_mode: str = "trunk"  # or "access", "native-tagged", "native-untagged" or "dot1q-tunnel"
    tag: int | None = None  # None exactly when the mode is trunk
    trunks: frozenset[int] | None = None  # None: every VLAN. A native VLAN is carried whether listed or not.
    cvlans: frozenset[int] | None = None  # None: every VLAN
    priority_tags: str = "never"  # or "if-nonzero" or "always"
    qinq_ethtype: int = ETH_QINQ
    protected: bool = False
    no_flood: bool = False
    link_down: bool = False
    tunnel: TunnelPort | None = None
    # The rest is for a port of a fabric.
    label: int = 0  # its number in the whole switch
    peer: int | None = None  # of a patch port: the other end's label, or 0 while there is none
    queues: dict[int, Queue] = field(default_factory=dict, hash=False)
    policers: tuple[Meter, ...] = ()  # for what comes in
    host: TunnelHost | None = None

    @property
    def is_wired(self) -> bool:
        return self.peer is not None or bool(self.queues or self.host)


def unknown_options(port: Port) -> Iterator[P4vsError]:
    """Open vSwitch has many that change nothing here, so these are only warned of."""
    known = (*SETTINGS, *(OPTION_NAMES if port.tunnel else ()))
    return (unknown("option", key, known, "it is ignored") for key in port.options if key not in known)


def parse_port_line(line: str) -> Port:
    words = line.split()
    if len(words) < 3:
        raise P4vsError(f"{quoted(line)} is not a port; write NUMBER NAME TYPE, like '1 eth0 {ORDINARY}'")
    number_text, name, kind, *settings = words
    number = port_numbers.find_port(number_text, {})
    if number is None or not port_numbers.is_real(number):
        last = port_numbers.FIRST_RESERVED - 1
        raise P4vsError(f"{quoted(number_text)} is not a port number; write 1 to {last}, or LOCAL")
    if kind.lower() not in KINDS:
        raise unknown("port type", kind, KINDS, f"write one of {', '.join(KINDS)}")
    options = {}
    for setting in settings:
        key, _, value = setting.partition("=")
        if not key or not value:
            raise P4vsError(f"{quoted(setting)} is not an option; write it like tag=10").within(setting)
        options[key] = value
    tunnel = None if kind.lower() == ORDINARY else TunnelPort.of(kind.lower(), options)
    return Port(number, name.strip('"'), kind.lower(), options, tunnel=tunnel, **read_settings(options))

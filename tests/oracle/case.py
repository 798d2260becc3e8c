"""One comparison: a pipeline, and the frames to send through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from p4vs._rules.load import parse_pipeline
from p4vs._rules.pipeline import Pipeline
from p4vs._translation.translator import Translator
from tests.support.command import write_pcap

LOCAL = 0xFFFE
PORTS = (1, 2, 3, 4, 5, LOCAL)
LEARNED_TABLES = (10, 11)
METERS = ("meter=1,pktps,band=type=drop,rate=1000000", "meter=2,kbps,band=type=drop,rate=1000000")  # never reached
TLV_MAP = ("{class=0x102,type=0x80,len=4}->tun_metadata0", "{class=0xffff,type=1,len=16}->tun_metadata5")

Sent = dict[int, list[bytes]]  # what one frame caused, by port; a port that sent nothing is left out


class Arrival(NamedTuple):
    second: int
    port: int
    frame: bytes


@dataclass(frozen=True)
class Case:
    rules: Sequence[str]
    arrivals: Sequence[Arrival]
    groups: Sequence[str] = ()
    port_options: Sequence[tuple[int, str]] = ()  # such as (1, "tag=7")
    vlan_limit: int = 1
    version: str = "OpenFlow15"  # in which Open vSwitch is given the rules

    def options_of(self, port: int) -> list[str]:
        return [option for number, option in self.port_options if number == port]

    def _texts(self) -> dict[str, str]:
        ports = [f"{n} p{n} dummy {' '.join(self.options_of(n))}" for n in PORTS if n != LOCAL] + ["LOCAL br0 dummy"]
        files = {"flows": self.rules, "groups": self.groups, "meters": METERS, "tlv": TLV_MAP, "ports": ports}
        return {name: "".join(f"{line}\n" for line in lines) for name, lines in files.items()}

    def pipeline(self) -> Pipeline:
        texts = self._texts()
        flows = texts.pop("flows")
        return parse_pipeline(flows, vlan_limit=self.vlan_limit, **{f"{name}_text": texts[name] for name in texts})

    def translator(self) -> Translator:
        return Translator(self.pipeline())

    def write_rules(self, folder: Path) -> Path:
        """Makes `folder` a RULES argument."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in self._texts().items():
            (folder / f"{name}.txt").write_text(text)
        return folder

    def write_captures(self, folder: Path) -> dict[int, Path]:
        """A frame's microsecond is its place in `arrivals`, so a frame that leaves names the one that caused it."""
        timed: dict[int, list[tuple[int, bytes]]] = {}
        for index, (second, port, frame) in enumerate(self.arrivals):
            timed.setdefault(port, []).append((second * 10**6 + index, frame))
        return {port: write_pcap(folder / f"in{port}.pcap", frames) for port, frames in timed.items()}

    def __str__(self) -> str:
        return "\n".join(
            [
                f"{self.version}, vlan-limit={self.vlan_limit}",
                *(f"port {port} {option}" for port, option in self.port_options),
                *self.groups,
                *self.rules,
                *(f"at {second} s, into {port}: {frame.hex()}" for second, port, frame in self.arrivals),
            ]
        )

"""Any P4 program on the real datapath: entries go in over P4Runtime, and frames over the frame stream."""

import socket
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from queue import SimpleQueue

from finsy.proto import p4i, p4r

from p4vs._cache.port_map import PortMap
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.schema import Schema, canonical
from p4vs._switch.frame_stream import SYNC, received_frames, send_frames
from p4vs._targets.launch import Launch, find_target
from p4vs_compiler.p4c import P4Program, saved_output

HERE = Path(__file__).parent
Frames = list[tuple[int, bytes]]  # each with its port
Key = Mapping[str, int | tuple[int, int]]  # a value, or a value and a mask
_BUFFERS = 8191
_PATIENCE_SECONDS = 60


def committed(name: str) -> P4Program:
    program = saved_output(HERE / name / f"{name}.p4", HERE / name / "generated")
    assert program, f"{name}.p4 was edited; run `python -m p4vs_compiler` on it"
    return program


def _add_match(entry: p4r.TableEntry, field: p4i.MatchField, given: int | tuple[int, int]) -> None:
    every_bit = (1 << field.bitwidth) - 1
    number, mask = given if isinstance(given, tuple) else (given, every_bit)
    if not mask & every_bit:
        return
    match, value = entry.match.add(field_id=field.id), canonical(number & mask)
    if field.match_type == field.TERNARY:
        match.ternary.value, match.ternary.mask = value, canonical(mask & every_bit)
    elif field.match_type == field.LPM:
        match.lpm.value, match.lpm.prefix_len = value, (mask & every_bit).bit_count()
    elif field.match_type == field.OPTIONAL:
        match.optional.value = value
    else:
        match.exact.value = value


class Datapath:
    def __init__(
        self, program: P4Program, client: Client, stream: socket.socket, packet_ins: SimpleQueue | None = None
    ) -> None:
        self.program, self.client, self.schema = program, client, Schema(program.p4info)
        self.packet_ins = packet_ins
        self._stream, self._received = stream, received_frames(stream)

    def entry(self, table: str, key: Key, action: str, priority: int = 0, /, **arguments: int) -> p4r.Entity:
        entity = p4r.Entity(table_entry=p4r.TableEntry(table_id=self.schema.table(table).id, priority=priority))
        (declared,) = (each for each in self.program.p4info.tables if each.preamble.id == entity.table_entry.table_id)
        fields = {field.name: field for field in declared.match_fields}
        for name, given in key.items():
            _add_match(entity.table_entry, fields[name], given)
        self.schema.action(action).call(entity.table_entry, arguments)
        return entity

    def insert(self, *entities: p4r.Entity) -> None:
        failed = self.client.write(p4r.Update.INSERT, entities)
        assert not failed, failed

    def reset(self) -> None:
        self.client.load(self.program)

    def exchange(self, frames: Iterable[tuple[int, bytes]], time: int = 0) -> Frames:
        """All that leaves because of these frames. Only the frames of one port are in order."""
        with ThreadPoolExecutor(1) as sender:
            sender.submit(send_frames, self._stream, [(time, port, frame) for port, frame in frames])
            return [(port, frame) for _, port, frame in takewhile(lambda record: record[1] != SYNC, self._received)]

    def answers(self, port: int, frames: Iterable[bytes], time: int = 0) -> list[bytes]:
        """For a program that sends each frame back."""
        sent = self.exchange(((port, frame) for frame in frames), time)
        assert {at for at, _ in sent} == {port}
        return [frame for _, frame in sent]


@contextmanager
def running(
    program: P4Program, ports: Iterable[int], switch: Path | None = None, *, lockstep: bool = True
) -> Iterator[Datapath]:
    """On t4p4s if a switch is given."""
    ours, theirs = socket.socketpair()
    ours.settimeout(_PATIENCE_SECONDS)
    launch = Launch(program, PortMap.of(ports), stream=theirs, buffers=_BUFFERS, switch=switch, lockstep=lockstep)
    target, packet_ins = find_target("t4p4s" if switch else "dpdk"), SimpleQueue()
    with ours, theirs, target.start(launch) as started, Client(started.address, packet_ins.put) as client:
        yield Datapath(program, client, ours, packet_ins)

"""Frames in and out through simple_switch_grpc's dataplane service, which needs no interface and no root."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

import grpc
from finsy.proto import p4i, p4r
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from p4vs._cache.port_map import CPU_PORT, NO_PORT, PortMap
from p4vs._errors import LostError, P4vsError
from p4vs._p4runtime.client import DEVICE_ID, close_channel
from p4vs._p4runtime.runtime_statistics import PortStatistics, RuntimeStatistics
from p4vs._targets.adapter import Tagged

QUEUE_DEPTH = 64  # of each egress port
_EGRESS_THREADS = 4  # port N is served by thread N % 4, which keeps the order of all its ports
_PATIENCE_SECONDS = 60
_START_TRIES, _RETRY_SECONDS = 500, 0.01
# stats.json has the same keys on every target. Pacing leaves no room for these losses.
_PREVENTED = (
    "controller_not_reading",
    "cpu_queue_full",
    "ct_port_full",
    "egress_queue_full",
    "loop_limit",
    "miss_queue_full",
    "miss_timeout",
    "no_buffer",
    "no_controller",
    "no_headroom",
    "no_multicast_group",
    "recirculation_limit",
    "recirculation_queue_full",
    "tx_error",
    "tx_link_down",
    "tx_over_mtu",
    "tx_queue_full",
)


def _packet_class() -> Any:
    """The message that travels both ways on p4.bm.DataplaneInterface's PacketStream."""
    field = descriptor_pb2.FieldDescriptorProto
    types = {
        "id": field.TYPE_UINT64,
        "device_id": field.TYPE_UINT64,
        "port": field.TYPE_UINT32,
        "packet": field.TYPE_BYTES,
    }
    file = descriptor_pb2.FileDescriptorProto(name="packet.proto", syntax="proto3")
    message = file.message_type.add(name="Packet")
    for number, (name, kind) in enumerate(types.items(), 1):
        message.field.add(name=name, number=number, type=kind, label=field.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Packet"))


_Packet = _packet_class()


class DataplaneWire:
    queue_depth = QUEUE_DEPTH

    def __init__(self, address: str, ports: PortMap, p4info: p4i.P4Info) -> None:
        self._address, self._ports = address, ports
        self.fence_ports: Sequence[int] = sorted({port % _EGRESS_THREADS for port in (NO_PORT, *ports.to_openflow)})
        # No capture can hold it. It starts with an Ethernet type that the program does not parse further.
        self.marker = b"\xff" * 16 + os.urandom(48)
        self._widths = {
            field.id: field.bitwidth
            for header in p4info.controller_packet_metadata
            if header.preamble.name == "packet_out"
            for field in header.metadata
        }
        self._outgoing: SimpleQueue[Any] = SimpleQueue()
        self._finished: SimpleQueue[list[Tagged] | None] = SimpleQueue()
        self._counts: dict[int, Counter[str]] = {port: Counter() for port in ports.to_openflow}
        self._to_no_port = 0

    def __enter__(self) -> Self:
        self._channel = grpc.insecure_channel(self._address, [("grpc.enable_http_proxy", 0)])
        call = self._channel.stream_stream(
            "/p4.bm.DataplaneInterface/PacketStream", _Packet.SerializeToString, _Packet.FromString
        )
        self._await_service(call)
        incoming = call(iter(self._outgoing.get, None))
        threading.Thread(target=self._collect, args=(incoming,), name="bmv2 frames", daemon=True).start()
        return self

    def _await_service(self, call: "grpc.StreamStreamMultiCallable[Any, Any]") -> None:
        """It refuses a stream for a moment after the program is loaded."""
        for _ in range(_START_TRIES):
            with suppress(grpc.RpcError):
                list(call(iter(()), timeout=_PATIENCE_SECONDS))
                return
            time.sleep(_RETRY_SECONDS)
        close_channel(self._channel)
        raise LostError("the bmv2 target does not open its dataplane service; start p4vs again")

    def __exit__(self, *_: object) -> None:
        self._outgoing.put(None)
        close_channel(self._channel)

    def _collect(self, incoming: Iterator[Any]) -> None:
        frames, markers = [], 0
        try:
            for message in incoming:
                if message.packet != self.marker:
                    frames.append(Tagged(message.id, message.port, message.packet))
                elif (markers := markers + 1) == len(self.fence_ports):
                    self._finished.put(frames)
                    frames, markers = [], 0
        except grpc.RpcError:
            pass
        self._finished.put(None)

    def _with_header(self, packet_out: p4r.PacketOut) -> bytes:
        values = {field.metadata_id: int.from_bytes(field.value) for field in packet_out.metadata}
        header = 0
        for field_id, width in self._widths.items():
            header = header << width | values[field_id]
        return header.to_bytes(sum(self._widths.values()) // 8) + packet_out.payload

    def receive(self, frames: Sequence[Tagged], packet_outs: Sequence[p4r.PacketOut]) -> None:
        for tag, port, frame in frames:
            self._counts[port].update(rx_packets=1, rx_bytes=len(frame))
            # bmv2 passes over an empty frame, and the program should count it as a runt.
            self._outgoing.put(_Packet(id=tag, device_id=DEVICE_ID, port=port, packet=frame or b"\0"))
        # These go the frames' way too: over P4Runtime they could overtake them.
        for packet_out in packet_outs:
            self._outgoing.put(_Packet(device_id=DEVICE_ID, port=CPU_PORT, packet=self._with_header(packet_out)))

    def sent(self) -> list[Tagged]:
        try:
            frames = self._finished.get(timeout=_PATIENCE_SECONDS)
        except Empty:
            raise P4vsError(f"the bmv2 target has sent nothing for {_PATIENCE_SECONDS} s; start p4vs again") from None
        if frames is None:
            raise LostError("the bmv2 target closed its dataplane service; start p4vs again")
        delivered = [each for each in frames if each.port in self._counts]
        self._to_no_port += len(frames) - len(delivered)
        for _, port, frame in delivered:
            self._counts[port].update(tx_packets=1, tx_bytes=len(frame))
        return delivered

    def statistics(self) -> RuntimeStatistics:
        ports = [
            PortStatistics(port, label, mac=0, link_up=True).with_counts(self._counts[port])
            for port, label in self._ports.to_openflow.items()
        ]
        return RuntimeStatistics(ports, dict.fromkeys(_PREVENTED, 0) | {"no_port": self._to_no_port})

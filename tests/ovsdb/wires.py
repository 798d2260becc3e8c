"""Sends frames into a live switch by veths, one at a time, and tells what comes out. It runs in their namespace."""

import json
import select
import socket
import struct
import sys

_EVERY_TYPE, _SOL_PACKET, _AUXDATA, _HAS_TAG = 3, 263, 8, 0x10
_PATIENCE_SECONDS, _LAST_LOOK_SECONDS = 20, 0.3


def _opened(name):
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    wire.setsockopt(_SOL_PACKET, _AUXDATA, 1)
    wire.bind((name, _EVERY_TYPE))
    return wire


def _received(wire):
    """Linux takes the outer tag off, and tells of it beside the frame."""
    frame, ((_, _, beside),), _, _ = wire.recvmsg(65536, 64)
    status, tci, tpid = struct.unpack("I12xHH", beside)
    return frame[:12] + struct.pack("!HH", tpid, tci) + frame[12:] if status & _HAS_TAG else frame


def main():
    """Takes the ports, and for each frame its port, its bytes and how many it should cause."""
    ports, traffic = json.load(sys.stdin)
    wires = {port: _opened(f"wire{port}") for port in ports}
    port_of, results = {wire: port for port, wire in wires.items()}, []
    for index, (port, frame, count) in enumerate(traffic, 1):
        wires[port].send(bytes.fromhex(frame))
        results.append(sent := [])
        linger = _LAST_LOOK_SECONDS if index == len(traffic) else 0.003
        while ready := select.select(port_of, [], [], _PATIENCE_SECONDS if len(sent) < count else linger)[0]:
            sent += [(port_of[wire], _received(wire).hex()) for wire in ready]
        if len(sent) != count:
            break
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()

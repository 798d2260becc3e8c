"""Changes a live switch's rules under traffic, and prints what the frames show. It runs in the switch's namespace.

Each version of the rules writes its number into the frames, and each frame carries the latest version
that had been acknowledged when it was sent. A frame that comes back with an older one is stale.
"""

import json
import socket
import struct
import sys
import threading
from collections import Counter

from p4vs._wire.messages import ERROR, HEADER, hello
from tests.support.flow_mods import BARRIER, bundle, flow_mod

ONE_PASS, TWO_PASSES, UNTOUCHED = 0x88B5, 0x88B6, 0x88B7
_IN_FLIGHT = 12
_SO_RCVBUFFORCE = 33
_FRAME = struct.Struct("!6s6sHI42x")


def _mac(version):
    return version.to_bytes(6).hex(":")


def _change(version):
    """In turn: one rule in place, a higher rule in place of a lower, and both passes of a packet in a bundle."""
    writes = f"set_field:{_mac(version)}->eth_dst,output:2"
    if version % 3 == 0:
        first = f"eth_type={TWO_PASSES},actions=set_field:{_mac(version)}->eth_src,debug_recirc,goto_table:1"
        return TWO_PASSES, bundle(flow_mod("add", first), flow_mod("add", f"table=1,actions={writes}"))
    rule = f"priority={(version + 2) // 3},eth_type={ONE_PASS},actions={writes}"
    older = flow_mod("delete_strict", f"priority={(version - 1) // 3},eth_type={ONE_PASS},actions=")
    return ONE_PASS, [flow_mod("add", rule), older, BARRIER]


def _packet_socket(name):
    port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
    port.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 16 << 20)  # frames that were held for a miss come all at once
    port.bind((name, 0))
    return port


class Traffic(threading.Thread):
    def __init__(self):
        super().__init__()
        self.acknowledged, self.counts, self.goes_on = (
            dict.fromkeys((ONE_PASS, TWO_PASSES, UNTOUCHED), 0),
            Counter(),
            True,
        )
        self._out, self._back = _packet_socket("host1"), _packet_socket("host2")

    def run(self):
        while self.goes_on:
            for kind in list(self.acknowledged) * (_IN_FLIGHT // 3):
                self._out.send(_FRAME.pack(bytes(6), bytes(6), kind, self.acknowledged[kind]))
            self.counts["untouched_sent"] += _IN_FLIGHT // 3
            self._collect()

    def _collect(self):
        """Until the untouched frames are back, which must not be lost."""
        self._back.settimeout(10)
        while self.counts["untouched_back"] < self.counts["untouched_sent"]:
            second, first, kind, acknowledged = _FRAME.unpack(self._back.recv(_FRAME.size))
            self.counts["untouched_back" if kind == UNTOUCHED else "changed_back"] += 1
            self.counts["stale"] += int.from_bytes(second) < acknowledged
            self.counts["mixed"] += kind == TWO_PASSES and first != second


def main(path, changes):
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:

        def ask(*requests):
            connection.sendall(b"".join(requests))
            _, kind, length, _ = HEADER.unpack(replies.read(HEADER.size))
            body = replies.read(length - HEADER.size)
            assert kind != ERROR, body

        connection.connect(path)
        ask(hello())
        ask(flow_mod("add", f"eth_type={UNTOUCHED},actions=output:2"), BARRIER)
        traffic = Traffic()
        traffic.start()
        try:
            for version in range(1, changes + 1):
                kind, requests = _change(version)
                ask(*requests)
                traffic.acknowledged[kind] = version
        finally:
            traffic.goes_on = False
            traffic.join()
    print(json.dumps(traffic.counts))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

"""Any text is refused with a P4vsError, or gives connections that are written, packed and listed without loss."""

from contextlib import suppress

from p4vs._conntrack.export_file import Export, export_text, read_export
from p4vs._conntrack.packed import Expected, Packed, Peer, Stream, pack, unpack_all
from p4vs._conntrack.table import ANSWERS, ASKS, IPV6, Tuple
from p4vs._conntrack.text import connection_text
from p4vs._errors import P4vsError

WORDS = ("null", "true", "[]", "{}", "-1", "1e9", '"related"', '"tftp"', '"parent":', '"::1"', "4294967296")

_PEERS = (Peer(900, 100, 2, 0x87, 500), Peer(70, 5, 3, 0x40, 1))
_TCP = Packed(Tuple(1, 2, 3, 21, 5, 6), Tuple(2, 9, 21, 4, 5, 6), (1, 2), 0x40, 5000, 7, 1 << 100, _PEERS)
_STREAMS = (Stream(1, ((2, 3),), (4,)), Stream())
_PING = Tuple(1, 2, 7, 128, 0, 58, IPV6 | ASKS), Tuple(2, 1, 128, 7, 0, 58, IPV6 | ANSWERS)
_CONNECTIONS = (
    _TCP._replace(role="ftp", streams=_STREAMS, expected=(Expected(3000, 1, 80, 81),)),
    _TCP._replace(role="related", parent=_TCP.reply),
    Packed(*_PING, (1, 1), 0, 1000, 0, 0, answered=True),
)
SEEDS = tuple(export_text(Export([each], 1)).encode() for each in _CONNECTIONS)


def check(data: bytes) -> None:
    export = None
    with suppress(P4vsError):
        export = read_export(data.decode(errors="replace"), "input")
    if export:
        assert read_export(export_text(export), "output") == export
        assert list(unpack_all(b"".join(map(pack, export.connections)))) == export.connections
        assert all(connection_text(each.listed()) for each in export.connections)

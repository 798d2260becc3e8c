"""The messages about meters."""

import struct
from collections.abc import Sequence

from p4vs._rules.meters import Band, Meter
from p4vs._wire.cursor import Cursor, as_typed, chosen, duration, flag_bits, flag_names, with_length
from p4vs._wire.errors import Error, require
from p4vs._wire.messages import Request

_COMMANDS = ("add", "modify", "delete")
_FLAGS = ("kbps", "pktps", "burst", "stats")
_DROP = 1


def read_meter_mod(request: Request) -> tuple[str, Meter]:
    cursor = request.cursor()
    command, bits, meter_id = cursor.read("!HHI")
    name = chosen(_COMMANDS, command, Error.BAD_METER_COMMAND)
    if name == "delete":
        return name, Meter(meter_id, frozenset(), ())
    flags, bands = set(flag_names(_FLAGS, bits, Error.BAD_METER_FLAGS)), []
    require(not {"kbps", "pktps"} <= flags, Error.BAD_METER_FLAGS)
    for kind, body in Cursor(cursor.rest()).typed():
        require(kind == _DROP, Error.BAD_BAND)  # the program cannot remark, as Open vSwitch's datapath cannot
        rate, burst = Cursor(body).read_all("!II4x")
        require(rate, Error.BAD_RATE)
        bands.append(Band("drop", rate, burst if "burst" in flags else 0))
    require(bands, Error.BAD_BAND)
    return name, Meter(meter_id, frozenset(flags if "pktps" in flags else flags | {"kbps"}), tuple(bands), "OpenFlow")


def meter_description(meter: Meter) -> bytes:
    bands = (
        as_typed(_DROP + (band.type != "drop"), struct.pack("!IIB", band.rate, band.burst_size, band.prec_level))
        for band in meter.bands
    )
    return with_length("!HI", (flag_bits(_FLAGS, meter.flags), meter.meter_id), b"".join(bands))


def meter_statistics(meter_id: int, users: int, counts: Sequence[tuple[int, int]], age: float) -> bytes:
    """`counts` has the packets and bytes that came to the meter, and then those that each band dropped."""
    total, *bands = (struct.pack("!QQ", *count) for count in counts)
    return (
        meter_id.to_bytes(4)
        + struct.pack("!H6xI16sII", 40 + 16 * len(bands), users, total, *duration(age))
        + b"".join(bands)
    )


def meter_features(most: int, most_bands: int) -> bytes:
    return struct.pack("!IIIBB2x", most, 1 << _DROP, flag_bits(_FLAGS, _FLAGS), most_bands, 0)

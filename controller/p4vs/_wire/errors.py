"""OpenFlow's errors, and the numbers that each version has for them."""

import struct
from enum import Enum
from typing import NamedTuple

from p4vs._wire.versions import EXPERIMENTER, NICIRA, ONF, V10, V13, V14

_NICIRA_TYPE = 0xB0C2  # in OpenFlow 1.0


class _Extension(NamedTuple):
    vendor: int
    numbers: tuple[int, ...]


def _nx(*numbers: int) -> _Extension:
    return _Extension(NICIRA, numbers)


def _onf(number: int) -> _Extension:
    return _Extension(ONF, (number,))


class Error(Enum):
    """For OpenFlow 1.0, then 1.3, then later: a type and a code, or an extension's numbers. The last one goes on."""

    INCOMPATIBLE = ((0, 0),)
    BAD_VERSION = ((1, 0),)
    BAD_TYPE = ((1, 1),)
    BAD_MULTIPART = ((1, 2),)
    BAD_EXPERIMENTER = ((1, 3),)
    BAD_SUBTYPE = ((1, 4),)
    NOT_PERMITTED = ((1, 5),)
    BAD_LENGTH = ((1, 6),)
    BUFFER_UNKNOWN = ((1, 8),)
    BAD_TABLE = _nx(1, 512), (1, 9)
    IS_SECONDARY = (1, 5), (1, 10)
    BAD_PORT = _nx(1, 514), (1, 11)
    BAD_PACKET = (1, 6), (1, 12)
    MULTIPART_OVERFLOW = (1, 6), (1, 13)
    PIPELINE_FIELDS_ONLY = (1, 6), (1, 17)

    BAD_ACTION = ((2, 0),)
    BAD_ACTION_LENGTH = ((2, 1),)
    BAD_ACTION_EXPERIMENTER = ((2, 2),)
    BAD_ACTION_SUBTYPE = ((2, 3),)
    BAD_OUT_PORT = ((2, 4),)
    BAD_ARGUMENT = ((2, 5),)
    TOO_MANY_ACTIONS = ((2, 7),)
    BAD_OUT_GROUP = _nx(2, 9), (2, 9)
    MATCH_INCONSISTENT = _nx(1, 522), (2, 10)
    UNSUPPORTED_ORDER = (2, 5), (2, 11)
    BAD_SET_TYPE = _nx(1, 523), (2, 13)
    BAD_SET_LENGTH = _nx(1, 524), (2, 14)
    BAD_SET_ARGUMENT = _nx(1, 525), (2, 15)
    BAD_CONJUNCTION = _nx(2, 526), _nx(15)

    UNKNOWN_INSTRUCTION = ((3, 0),)
    BAD_GOTO_TABLE = (2, 5), (3, 2)
    BAD_INSTRUCTION_EXPERIMENTER = ((3, 5),)
    BAD_INSTRUCTION_LENGTH = ((3, 7),)
    REPEATED_INSTRUCTION = _onf(2600), _onf(2600), (3, 9)

    BAD_MATCH_TYPE = (1, 6), (4, 0)
    BAD_MATCH_LENGTH = (1, 6), (4, 1)
    BAD_WILDCARDS = _nx(1, 262), (4, 5)
    BAD_FIELD = _nx(0, 263), (4, 6)
    BAD_VALUE = _nx(1, 258), (4, 7)
    BAD_MASK = _nx(1, 259), (4, 8)
    BAD_PREREQUISITE = _nx(1, 260), (4, 9)
    REPEATED_FIELD = _nx(1, 261), (4, 10)

    TABLE_FULL = (3, 0), (5, 1)
    BAD_FLOW_TABLE = _nx(3, 257), (5, 2)
    OVERLAP = (3, 1), (5, 3)
    BAD_FLOW_COMMAND = (3, 4), (5, 6)
    BAD_FLOW_FLAGS = _nx(3, 258), (5, 7)
    UNMAPPED_OPTION = _nx(1, 536), _nx(37)

    GROUP_EXISTS = _nx(6, 0), (6, 0)
    INVALID_GROUP = _nx(6, 1), (6, 1)
    OUT_OF_GROUPS = _nx(6, 3), (6, 3)
    WATCH_UNSUPPORTED = _nx(6, 6), (6, 6)
    UNKNOWN_GROUP = _nx(6, 8), (6, 8)
    BAD_GROUP_TYPE = _nx(6, 10), (6, 10)
    BAD_GROUP_COMMAND = _nx(6, 11), (6, 11)
    BAD_BUCKET = _nx(6, 12), (6, 12)
    BAD_WATCH = _nx(6, 13), (6, 13)
    UNKNOWN_BUCKET = _nx(6, 15), (6, 15)
    BUCKET_EXISTS = _nx(6, 16), (6, 16)
    OUT_OF_BUCKETS = _nx(6, 4), (6, 4)

    BAD_PORT_TO_MODIFY = (4, 0), (7, 0)
    BAD_PORT_ADDRESS = (4, 1), (7, 1)
    BAD_TABLE_TO_MODIFY = ((8, 0),)
    BAD_TABLE_CONFIG = ((8, 1),)
    BAD_QUEUE_PORT = (5, 0), (9, 0)
    BAD_QUEUE = (5, 1), (9, 1)
    BAD_CONFIG_FLAGS = (1, 5), (10, 0)
    STALE_ROLE = ((11, 0),)
    BAD_ROLE = _nx(1, 513), (11, 2)

    METER_EXISTS = ((12, 1),)
    INVALID_METER = (2, 5), (12, 2)
    UNKNOWN_METER = ((12, 3),)
    BAD_METER_COMMAND = ((12, 4),)
    BAD_METER_FLAGS = ((12, 5),)
    BAD_RATE = ((12, 6),)
    BAD_BAND = ((12, 8),)
    OUT_OF_METERS = ((12, 10),)
    OUT_OF_BANDS = ((12, 11),)

    TABLE_FEATURES_FIXED = ((13, 5),)
    BAD_PROPERTY = _nx(13, 2), (13, 2), (14, 0)
    BAD_PROPERTY_LENGTH = _nx(13, 3), (13, 3), (14, 1)
    BAD_PROPERTY_VALUE = _nx(13, 4), (13, 4), (14, 2)

    MONITOR_EXISTS = _nx(1, 517), _nx(6), (16, 1)
    UNKNOWN_MONITOR = _nx(1, 519), _nx(8), (16, 3)
    BAD_MONITOR_COMMAND = ((16, 4),)
    BAD_MONITOR_FLAGS = _nx(1, 518), _nx(7), (16, 5)

    BAD_BUNDLE_ID = _onf(2302), _onf(2302), (17, 2)
    BUNDLE_CLOSED = _onf(2304), _onf(2304), (17, 4)
    OUT_OF_BUNDLES = _onf(2305), _onf(2305), (17, 5)
    BAD_BUNDLE_TYPE = _onf(2306), _onf(2306), (17, 6)
    BAD_BUNDLE_FLAGS = _onf(2307), _onf(2307), (17, 7)
    BAD_BUNDLED_LENGTH = _onf(2308), _onf(2308), (17, 8)
    BAD_BUNDLED_XID = _onf(2309), _onf(2309), (17, 9)
    CANNOT_BE_BUNDLED = _onf(2310), _onf(2310), (17, 10)
    BUNDLE_TOO_LARGE = _onf(2312), _onf(2312), (17, 12)
    BUNDLE_FAILED = _onf(2313), _onf(2313), (17, 13)

    BAD_OPTION_COMMAND = _nx(1, 527), _nx(16)
    BAD_OPTION_LENGTH = _nx(1, 528), _nx(17)
    BAD_OPTION_INDEX = _nx(1, 529), _nx(18)
    OPTIONS_FULL = _nx(1, 530), _nx(19)
    OPTION_MAPPED = _nx(1, 531), _nx(20)
    OPTION_REPEATED = _nx(1, 532), _nx(21)
    OPTION_IN_USE = _nx(1, 537), _nx(38)
    NO_COLLECTOR = _nx(1, 535), _nx(36)

    def encoded(self, version: int) -> bytes:
        numbers = self.value[min((version >= V13) + (version >= V14), len(self.value) - 1)]
        if not isinstance(numbers, _Extension):
            return struct.pack("!HH", *numbers)
        if version == V10:
            return struct.pack("!HHIHH", _NICIRA_TYPE, 0, numbers.vendor, *(0, *numbers.numbers)[-2:])
        return struct.pack("!HHI", EXPERIMENTER, numbers.numbers[-1], numbers.vendor)


class RefusedError(Exception):
    """A request that gets an error, and changes nothing."""

    def __init__(self, error: Error, detail: str = "") -> None:
        super().__init__(detail or error.name.lower().replace("_", " "))
        self.error = error


def require(condition: object, error: Error) -> None:
    if not condition:
        raise RefusedError(error)

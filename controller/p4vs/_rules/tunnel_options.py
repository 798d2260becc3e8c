"""The map from Geneve options to the tun_metadata fields."""

from typing import NamedTuple


class TunnelOption(NamedTuple):
    option_class: int
    type: int
    length: int  # in bytes

"""What VXLAN (RFC 7348), Geneve (RFC 8926) and GRE (RFC 2890) fix, and why a tunnel's packet is dropped.

All three headers start with 16 bits of flags and 16 that name the payload, and have a 32-bit word for the key.
"""

from enum import StrEnum

GRE = 47
ETHERNET_PAYLOAD = 0x6558
VNI_SHIFT = 8

VXLAN_HAS_VNI = 0x0800
VXLAN_HAS_POLICY = 0x8000  # then the payload's name gives way to a group policy id
VXLAN_POLICY_FLAGS = 0x0048  # "don't learn" and "policy applied"

GENEVE_VERSION = 0xC000
GENEVE_LENGTH = 0x3F00  # of the options, in words
GENEVE_LENGTH_SHIFT = 8
GENEVE_OAM = 0x0080
GENEVE_CRITICAL = 0x0040

GRE_HAS_CHECKSUM = 0x8000
GRE_HAS_KEY = 0x2000
GRE_HAS_SEQUENCE = 0x1000


class Drop(StrEnum):
    """The controller's reasons, under their names in the statistics."""

    BAD_HEADER = "tunnel_bad_header"
    BAD_OPTION_LENGTH = "geneve_bad_option_length"
    UNKNOWN_CRITICAL_OPTION = "geneve_unknown_critical_option"
    NO_PORT = "tunnel_no_port"
    NO_ROUTE = "tunnel_no_route"
    NO_NEIGHBOUR = "tunnel_no_neighbour"
    NO_UNDERLAY = "no_underlay"

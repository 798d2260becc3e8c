"""The tunnel slots of a flow, and the values that they hold."""

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address

from p4vs._flow.slots import SLOTS, Slot, bits_of

Address = IPv4Address | IPv6Address

KEY, FLAGS, TOS, TTL = (SLOTS[f"tun_{name}"] for name in ("id", "flags", "tos", "ttl"))
GBP_ID, GBP_FLAGS, OPTIONS = (SLOTS[f"tun_{name}"] for name in ("gbp_id", "gbp_flags", "options"))
# Of tun_flags. Rules see only the first.
OAM, DONT_FRAGMENT, CHECKSUM, HAS_KEY = (1 << bit for bit in range(4))


def put(slot: Slot, value: int) -> int:
    return value << slot.offset


class AddressSlots:
    """One end of a tunnel, which is in the IPv4 slot or else in the IPv6 one."""

    def __init__(self, ipv4: str, ipv6: str) -> None:
        self._ipv4, self._ipv6, self.mask = SLOTS[ipv4], SLOTS[ipv6], bits_of(ipv4, ipv6)

    def get(self, flow: int) -> Address | None:
        if flow & self._ipv4.mask:
            return IPv4Address(self._ipv4.get(flow))
        return IPv6Address(self._ipv6.get(flow)) if flow & self._ipv6.mask else None

    def of_version(self, version: int) -> Slot:
        return self._ipv4 if version == 4 else self._ipv6

    def put(self, address: Address) -> int:
        return put(self.of_version(address.version), int(address))


SOURCE, DESTINATION = AddressSlots("tun_src", "tun_ipv6_src"), AddressSlots("tun_dst", "tun_ipv6_dst")


def option_slot(number: int) -> Slot:
    return SLOTS[f"tun_metadata{number}"]


def options_in(flow: int) -> Iterator[int]:
    """The N of each tun_metadataN that the flow has, lowest first."""
    present = OPTIONS.get(flow)
    return (number for number in range(present.bit_length()) if present >> number & 1)

"""The Linux interfaces that are bmv2's ports."""

import ctypes
import fcntl
import socket
import struct

from p4vs._errors import P4vsError

_ARPHRD_ETHER, _IFF_UP, _SIOCGIFFLAGS = 1, 1, 0x8913
_IFREQ = struct.Struct("16sH22x")
_SIOCETHTOOL, _ETHTOOL_GDRVINFO, _DRVINFO_BYTES = 0x8946, 3, 196


def interface_address(port: int, device: str) -> int:
    """Its MAC address. Refuses what bmv2 could not open, since bmv2 would go on without the port."""
    if device.startswith("dpdk:"):
        raise P4vsError(f"port {port}: the bmv2 target cannot use '{device}'; name a Linux interface, or --target dpdk")
    try:
        socket.if_nametoindex(device)
    except OSError:
        raise P4vsError(f"port {port}: there is no interface '{device}'; name one that `ip link` lists") from None
    try:
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as probe:
            probe.bind((device, 0))
            _, _, _, kind, address = probe.getsockname()
            is_down = not _is_up(probe, device)
    except OSError as error:
        raise P4vsError(f"port {port}: cannot open '{device}': {error.strerror}; run as root") from None
    if kind != _ARPHRD_ETHER:
        raise P4vsError(f"port {port}: '{device}' is not an Ethernet interface; use a veth, a tap or a network card")
    if is_down:
        raise P4vsError(f"port {port}: bmv2 cannot open '{device}' while it is down; run `ip link set {device} up`")
    return int.from_bytes(address)


def _is_up(probe: socket.socket, device: str) -> bool:
    answer = fcntl.ioctl(probe, _SIOCGIFFLAGS, _IFREQ.pack(device.encode(), 0))
    return bool(_IFREQ.unpack(answer)[1] & _IFF_UP)


def is_veth(device: str) -> bool:
    info = ctypes.create_string_buffer(struct.pack("I", _ETHTOOL_GDRVINFO), _DRVINFO_BYTES)
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            fcntl.ioctl(probe, _SIOCETHTOOL, struct.pack("16sP16x", device.encode(), ctypes.addressof(info)))
    except OSError:
        return False
    return info.raw[4:].startswith(b"veth\0")

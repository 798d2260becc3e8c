"""Has libpcap compile a filter in tcpdump's syntax."""

import ctypes
from contextlib import suppress

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

INSTRUCTION_BYTES = 8
MOST_INSTRUCTIONS = 4096
_MOST_CHARACTERS = 8192
_ETHERNET, _LONGEST_FRAME, _UNKNOWN_NETMASK = 1, 65535, 0xFFFFFFFF


class _Program(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint), ("instructions", ctypes.c_void_p))


def _libpcap() -> ctypes.CDLL:
    for name in ("libpcap.so.0.8", "libpcap.so.1"):
        with suppress(OSError):
            library = ctypes.CDLL(name)
            library.pcap_open_dead.restype, library.pcap_geterr.restype = ctypes.c_void_p, ctypes.c_char_p
            return library
    raise P4vsError("a filter in tcpdump's syntax needs libpcap; install libpcap0.8, or use --match")


def compile_filter(text: str) -> bytes:
    """Classic BPF. There is none for a filter that is empty."""
    if not text.strip():
        return b""
    if len(text) > _MOST_CHARACTERS:
        raise P4vsError(f"the filter has over {_MOST_CHARACTERS:,} characters; write a shorter one")
    library, program = _libpcap(), _Program()
    handle = ctypes.c_void_p(library.pcap_open_dead(_ETHERNET, _LONGEST_FRAME))
    try:
        source, netmask = text.encode(errors="replace"), ctypes.c_uint32(_UNKNOWN_NETMASK)
        if library.pcap_compile(handle, ctypes.byref(program), source, 1, netmask):
            cause = library.pcap_geterr(handle).decode(errors="replace")
            raise P4vsError(f"the filter {quoted(text)} is refused ({cause}); write one like 'tcp port 80'")
        if program.count > MOST_INSTRUCTIONS:
            raise P4vsError(f"the filter takes over {MOST_INSTRUCTIONS:,} instructions; write a shorter one")
        return ctypes.string_at(program.instructions, program.count * INSTRUCTION_BYTES)
    finally:
        library.pcap_freecode(ctypes.byref(program))
        library.pcap_close(handle)

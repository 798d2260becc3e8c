"""Commands for the C libraries behind a program's extern functions, which only our own runtime has."""

from finsy.proto import p4r

from p4vs._p4runtime.client import Client

_EXTERN_TYPE = 0x82


def ask_library(client: Client, name: str, request: bytes) -> bytes:
    command = p4r.ExternEntry(extern_type_id=_EXTERN_TYPE)
    command.entry.type_url, command.entry.value = name, request
    (answer,) = client.read([p4r.Entity(extern_entry=command)])
    return answer.extern_entry.entry.value

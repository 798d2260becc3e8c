"""Adds and removes the ports of our own runtime. docs/p4runtime.md has the format."""

from finsy.proto import p4r
from google.protobuf import struct_pb2

from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client

_EXTERN_TYPE = 0x89
_LONGEST_DEVICE = 4095


def check_device_text(device: str) -> None:
    if not device or not device.isprintable():
        raise P4vsError(f"{device!r} cannot name a device; write an interface's name, or one like tap:NAME")
    if len(device.encode()) > _LONGEST_DEVICE:  # here too, since the datapath may be down
        raise P4vsError(f"a device's text cannot be longer than {_LONGEST_DEVICE} bytes")


def _change(client: Client, kind: p4r.Update.Type.ValueType, number: int, content: struct_pb2.Struct) -> None:
    if not 0 <= number < 1 << 32:
        raise P4vsError(f"there can be no datapath port {number}")
    entry = p4r.ExternEntry(extern_type_id=_EXTERN_TYPE, extern_id=number)
    entry.entry.Pack(content)
    for error in client.write(kind, [p4r.Entity(extern_entry=entry)]).values():
        raise P4vsError(error.message or "this target cannot change its ports; use --target dpdk")


def add_port(client: Client, number: int, label: int, device: str, *, again: bool = False) -> None:
    """With `again`, a port whose device cannot be opened is added all the same, with its link down."""
    check_device_text(device)
    content = struct_pb2.Struct()
    content.update({"label": label, "device": device, "again": again})
    _change(client, p4r.Update.INSERT, number, content)


def remove_port(client: Client, number: int) -> None:
    _change(client, p4r.Update.DELETE, number, struct_pb2.Struct())

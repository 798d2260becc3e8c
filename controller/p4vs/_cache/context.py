"""What earlier passes left with a packet: `context_t` of p4src/headers.p4, which comes before the frame."""

from itertools import accumulate

from p4vs._flow.slots import SLOTS

# In the header's order, with sizes in bytes. One that has a slot's name is part of the packet's flow.
_SIZES = {
    "recirculations": 1,
    "action_id": 4,
    "stage_argument": 4,
    "connection_memo": 4,
    "recirc_id": 4,
    "dp_hash": 4,
    "ct_state": 1,
    "ct_zone": 2,
    "ct_mark": 4,
    "ct_label": 16,
    "ct_nw_proto": 1,
    "ct_nw_src": 4,
    "ct_nw_dst": 4,
    "ct_ipv6_src": 16,
    "ct_ipv6_dst": 16,
    "ct_tp_src": 2,
    "ct_tp_dst": 2,
    "tunnel_source": 4,
}
CT_FIELDS = [name for name in _SIZES if name.startswith("ct_")]
CONTEXT_BYTES = sum(_SIZES.values())
_PLACES = {name: slice(end - _SIZES[name], end) for name, end in zip(_SIZES, accumulate(_SIZES.values()), strict=True)}
_IN_FLOW = [(place, SLOTS[name].offset) for name, place in _PLACES.items() if name in SLOTS]


def context_field(context: bytes, name: str) -> int:
    return int.from_bytes(context[_PLACES[name]])


def changed_context(context: bytes, **values: int) -> bytes:
    out = bytearray(context or CONTEXT_BYTES)
    for name, value in values.items():
        out[_PLACES[name]] = value.to_bytes(_SIZES[name])
    return bytes(out)


def context_flow(context: bytes) -> int:
    flow = 0
    for place, offset in _IN_FLOW:
        if value := int.from_bytes(context[place]):
            flow |= value << offset
    return flow

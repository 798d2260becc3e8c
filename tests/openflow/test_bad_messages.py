"""A bad message gets the error that Open vSwitch gives, and leaves the connection and the tables as they were."""

import struct
from random import Random

import pytest

from fuzz import openflow as fuzzer
from p4vs._wire.cursor import ALL_32, as_property, as_typed
from p4vs._wire.messages import framed, message
from p4vs._wire.versions import NICIRA, V10, V13, V14, V15
from tests.openflow.support import Client, flow_mod
from tests.support.switch import udp

IP, TCP_PORT = "80000a020800", "80001c020050"


def applying(*actions):
    return as_typed(4, bytes(4) + b"".join(actions))


def nicira(subtype, body=b""):
    return as_typed(0xFFFF, struct.pack("!IH", NICIRA, subtype) + body)


def group_mod(version, command=0, kind=0, group_id=1):
    return message(
        version,
        "group_mod",
        struct.pack("!HBxI", command, kind, group_id) + struct.pack("!4xI", ALL_32) * (version == V15),
    )


def packet_out(version, actions=b"", buffer=ALL_32, frame=None):
    port = as_property(1, bytes.fromhex("8000000400000001"))
    head = (
        struct.pack("!IH2x", buffer, len(actions)) + port
        if version == V15
        else struct.pack("!IIH6x", buffer, 1, len(actions))
    )
    return message(version, "packet_out", head + actions + (udp() if frame is None else frame))


def bad_in_any_version(v):
    return {
        "an unknown type": framed(v, 99, 0),
        "a reply": framed(v, 10, 0, bytes(10) if v == V10 else bytes(16) + as_property(1, b"") + bytes(2)),
        "an unknown experimenter": framed(v, 4, 0, bytes(8)),
        "an unknown extension": framed(v, 4, 0, struct.pack("!II", NICIRA, 999)),
        "unknown statistics": message(v, "multipart", struct.pack("!H6x", 99)),
        "a request with a body": message(v, "features", bytes(4)),
        "a short flow mod": message(v, "flow_mod", bytes(8)),
        "an unknown format": message(v, "set_packet_in_format", struct.pack("!I", 9), NICIRA),
        "a bad option command": message(v, "option_mod", struct.pack("!H6x", 9), NICIRA),
        "a bad option length": message(v, "option_mod", struct.pack("!8xHBBH2x", 1, 1, 3, 0), NICIRA),
        "a bad option index": message(v, "option_mod", struct.pack("!8xHBBH2x", 1, 1, 4, 64), NICIRA),
    }


def bad_from_v13(v):
    return {
        "an unknown field": flow_mod(v, "8000fe0100"),
        "a repeated field": flow_mod(v, IP + IP),
        "no prerequisite": flow_mod(v, TCP_PORT),
        "a mask on a whole field": flow_mod(v, "80000b040800ff00"),
        "bits outside the mask": flow_mod(v, IP + "800017080a000001ff000000"),
        "a bad value": flow_mod(v, IP + "80001001ff"),
        "a bad command": flow_mod(v, command=9),
        "bad flags": flow_mod(v, flags=0x100),
        "an add to all tables": flow_mod(v, table=255),
        "a buffer": flow_mod(v, buffer=5),
        "an unknown instruction": flow_mod(v, instructions=as_typed(77, b"")),
        "a repeated instruction": flow_mod(v, instructions=as_typed(5, b"") * 2),
        "a goto backwards": flow_mod(v, instructions=as_typed(1, b"\1"), table=1),
        "an unknown action": flow_mod(v, instructions=applying(as_typed(99, b""))),
        "an unknown extended action": flow_mod(v, instructions=applying(nicira(200))),
        "a short action": flow_mod(v, instructions=applying(as_typed(0, b""))),
        "a bad output port": flow_mod(v, instructions=applying(as_typed(0, struct.pack("!IH", 1 << 20, 0)))),
        "an unknown group": flow_mod(v, instructions=applying(as_typed(22, bytes([0, 0, 0, 9])))),
        "a bad tag type": flow_mod(v, instructions=applying(as_typed(17, b"\x08\0"))),
        "an action without its prerequisite": flow_mod(v, instructions=applying(as_typed(24, b""))),
        "a write to a fixed field": flow_mod(v, instructions=applying(as_typed(25, bytes.fromhex(IP)))),
        "an exit in an action set": flow_mod(v, instructions=as_typed(3, bytes(4) + nicira(17))),
        "a bad conjunction": flow_mod(v, instructions=applying(nicira(34, bytes([2, 2, 0, 0, 0, 1])))),
        "a bad group command": group_mod(v, command=9),
        "a bad group type": group_mod(v, kind=9),
        "an indirect group with no bucket": group_mod(v, kind=2),
        "a reserved group": group_mod(v, group_id=0xFFFFFFFE),
        "a bad meter command": message(v, "meter_mod", struct.pack("!HHI", 9, 1, 1)),
        "meter 0": message(v, "meter_mod", struct.pack("!HHI", 0, 1, 0) + as_typed(1, bytes([0, 0, 0, 1]) + bytes(8))),
        "a bad role": message(v, "role", struct.pack("!I12x", 9)),
        "an unknown port": message(v, "port_mod", struct.pack("!I28x" if v == V13 else "!I20x", 77)),
        "a wrong port address": message(v, "port_mod", struct.pack("!I4xB23x" if v == V13 else "!I4xB15x", 1, 0xEE)),
        "a packet in a buffer": packet_out(v, buffer=5, frame=b""),
        "a packet without an action's prerequisite": packet_out(v, as_typed(16, b"")),
        "a packet for an unknown group": packet_out(v, as_typed(22, bytes([0, 0, 0, 9]))),
    }


def bad_from_v14(v):
    def control(command, flags=3):
        return message(v, "bundle_control", struct.pack("!IHH", 1, command, flags))

    def add(inner):
        return message(v, "bundle_add", struct.pack("!I2xH", 1, 3) + inner)

    return {
        "a commit of no bundle": control(4),
        "a bundle opened twice": control(0) * 2,
        "a bundle closed twice": control(0) + control(2) * 2,
        "other flags": control(0) + control(4, flags=1),
        "an add to a closed bundle": control(0) + control(2) + add(flow_mod(v)),
        "an echo in a bundle": add(message(v, "echo")) + control(6),
    }


@pytest.mark.parametrize("version", [V10, V13, V14, V15])
def test_each_kind_of_bad_message(pair, version):
    pair.change("add-flow", "arp,actions=1")
    cases = bad_in_any_version(version)
    for since, more in ((V13, bad_from_v13), (V14, bad_from_v14)):
        cases |= more(version) if version >= since else {}
    with Client(pair.ours, version) as ours, Client(pair.theirs, version) as theirs:
        errors = [{name: client.errors(raw)[:1] for name, raw in cases.items()} for client in (ours, theirs)]
    assert errors[0] == errors[1] and all(errors[0].values())
    assert pair.agree("dump-flows").count("actions=") == 1


def test_a_message_of_another_version_is_refused(pair):
    with Client(pair.ours) as client:
        assert client.errors(message(V14, "echo")) == ["00010000"]


def test_actions_nested_too_deep_are_refused(pair):
    actions = b""
    for _ in range(2000):
        actions = nicira(42, bytes(6) + actions)
    with Client(pair.ours) as client:
        assert client.errors(flow_mod(V13, instructions=applying(actions))) == ["00020007"]


def test_a_rule_that_outgrows_a_message_does_not_spoil_the_dump(pair):
    every_other_bit = as_typed(25, bytes.fromhex("0001df20" + "55" * 32))  # 64 loads, before OpenFlow 1.5
    pair.change("add-flow", "arp,actions=1")
    with Client(pair.ours, V15) as client:
        assert client.errors(flow_mod(V15, instructions=applying(every_other_bit * 100))) == []
    assert pair.agree("dump-flows", version="OpenFlow13").count("actions=") == 1


def test_damaged_messages():
    rng, seeds = Random(1), [fuzzer.SEPARATOR.join(seed) for seed in fuzzer.seeds(rules=0)]
    for _ in range(1000):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.randrange(3)):
            data[rng.randrange(1, len(data))] = rng.choice((0, 1, 255, rng.getrandbits(8)))
        fuzzer.check(bytes(data))

"""Sections 16.1 and 16.6: packets and stream errors. Reporting an error is optional, and we do."""

import pytest
from finsy.proto import p4r
from google.protobuf import struct_pb2

from tests.p4runtime.client import code_name
from tests.p4runtime.deviations import ours_only
from tests.p4runtime.messages import entry, packet_out, plain


def with_metadata(*pairs):
    metadata = [{"metadata_id": number, "value": value} for number, value in pairs]
    return p4r.StreamMessageRequest(packet={"payload": bytes(20), "metadata": metadata})


CHOICE, SMALL, PROBE = (1, b"\0"), (2, b"\0"), (3, b"\1")
BAD_PACKETS = {
    "left out": with_metadata(CHOICE, PROBE),
    "twice": with_metadata(CHOICE, PROBE, PROBE),
    "unknown": with_metadata(CHOICE, SMALL, PROBE, (4, b"\0")),
    "too wide": with_metadata(CHOICE, (2, b"\x10\0"), PROBE),
    "empty": with_metadata(CHOICE, (2, b""), PROBE),
}


def stream_error(client):
    error = client.next().error
    assert error.message
    return code_name(error.canonical_code), error.WhichOneof("details")


@pytest.mark.parametrize("size", [20, 1500, 9000])
def test_payload_comes_back_with_canonical_metadata(primary, size):
    payload = bytes(index % 251 for index in range(size))
    primary.send(packet_out("plain", payload=payload))
    metadata = [{"metadata_id": 1, "value": bytes([99])}, {"metadata_id": 2, "value": b"\0"}]
    assert primary.next().packet == p4r.PacketIn(payload=payload, metadata=metadata)


def test_metadata_may_come_in_any_order_and_padded(primary):
    primary.insert(plain(1))
    primary.send(with_metadata((3, bytes(9) + b"\1"), SMALL, CHOICE))
    assert primary.packet_in() == (7, 0)


def test_packets_stay_in_order(primary):
    primary.insert(*(plain(key, key) for key in range(100)))
    for key in range(100):
        primary.send(packet_out("plain", key))
    assert [primary.packet_in()[0] for _ in range(100)] == list(range(100))


@pytest.mark.parametrize("case", BAD_PACKETS)
def test_packet_with_bad_metadata_is_dropped(primary, case):
    primary.insert(plain(1))
    primary.send(BAD_PACKETS[case])
    primary.send(packet_out("plain", 2))
    while (message := primary.next()).HasField("error"):
        pass
    assert message.packet.metadata[0].value == bytes([99])


@ours_only
@pytest.mark.parametrize("case", BAD_PACKETS)
def test_packet_with_bad_metadata_is_reported(primary, case):
    primary.send(BAD_PACKETS[case])
    error = primary.next().error
    assert code_name(error.canonical_code) == "INVALID_ARGUMENT"
    assert error.packet_out.packet_out == BAD_PACKETS[case].packet


@ours_only
def test_other_errors_are_reported_and_the_stream_goes_on(primary, connect):
    for message, expected in (
        (packet_out("plain", payload=bytes(70_000)), ("INVALID_ARGUMENT", "packet_out")),
        (packet_out("plain", payload=bytes(5 << 20)), ("INVALID_ARGUMENT", "packet_out")),
        (p4r.StreamMessageRequest(digest_ack={"digest_id": 1}), ("INVALID_ARGUMENT", "digest_list_ack")),
        (p4r.StreamMessageRequest(other={"type_url": "unheard.Of"}), ("UNIMPLEMENTED", "other")),
        (p4r.StreamMessageRequest(), ("INVALID_ARGUMENT", "other")),
    ):
        primary.send(message)
        assert stream_error(primary) == expected
    assert primary.probe("plain") == 99
    backup = connect()
    backup.claim(None)
    backup.send(packet_out("plain"))
    assert stream_error(backup) == ("PERMISSION_DENIED", "packet_out")


@ours_only
@pytest.mark.parametrize("cut", [1, 4, 12])
def test_damaged_batch_sends_none_of_its_packets(primary, cut):
    packet = packet_out("plain", 1).packet.SerializeToString()
    whole = len(packet).to_bytes(4) + packet
    primary.insert(plain(1))
    for value in (whole + whole[:cut], whole):
        primary.send(p4r.StreamMessageRequest(other={"type_url": "p4vs/packet-batch.v1", "value": value}))
    assert stream_error(primary) == ("INVALID_ARGUMENT", "other")
    assert (primary.packet_in()[0], primary.probe("plain", 2)) == (7, 99)


def unsent_packet_ins(client):
    (entity,) = client.read(p4r.Entity(extern_entry={"extern_type_id": 0x81}))
    return struct_pb2.Struct.FromString(entity.extern_entry.entry.value)["drops"]["controller_not_reading"]


@ours_only
def test_primary_that_stops_reading_harms_no_one(primary, connect):
    other = connect()
    other.claim(primary.election, "reader")
    primary.reading.clear()
    before = unsent_packet_ins(other)
    for _ in range(200):
        for _ in range(100):
            other.send(packet_out("plain", payload=bytes(8000)))
        assert [other.packet_in()[0] for _ in range(100)] == [99] * 100
        if unsent_packet_ins(other) > before:
            break
    assert unsent_packet_ins(other) > before
    successor = connect()
    assert successor.claim(primary.election + 1)[0] == "OK"
    successor.insert(plain(1))
    assert successor.probe("plain", 1) == 7
    primary.reading.set()
    while (message := primary.next()).HasField("packet"):
        pass
    assert code_name(message.arbitration.status.code) == "ALREADY_EXISTS"


@ours_only
def test_client_that_stops_in_the_middle_of_a_read_holds_up_no_write(primary, connect):
    primary.insert(*(plain(key, metadata=bytes(4000)) for key in range(5000)))
    stalled = connect().responses(*[entry("plain")] * 4)
    first = len(next(stalled).entities)
    primary.insert(plain(5000))
    assert primary.probe("plain", 5000) == 7
    assert first + sum(len(response.entities) for response in stalled) == 4 * 5000

"""What passes between controller and datapath besides misses: punts, injected frames, fences, and entries read back."""

from dataclasses import replace

from finsy.proto import p4r

from p4vs._ahead.search import LEARNED_PRIORITY
from p4vs._cache.datapath import DELETE, INSERT, MODIFY
from p4vs._cache.messages import Reason
from p4vs._flow import slots as s
from p4vs._flow.frame import extract
from p4vs._flow.port_numbers import CONTROLLER
from p4vs._translation.execute import apply_rewrite
from p4vs._translation.replicas import Hash, Police, Relabel, Rewrite
from tests.support.layered_frames import writing
from tests.support.scripted import PUNT, RECIRC_ID, by_pass, look_up, on_each_target, output, running, through
from tests.support.switch import udp

PATIENCE = 60


def upcalls_until_a_fence(switch, packet_outs=()):
    """Sends these and a fence, and answers what comes."""
    controller, seen = switch.player.controller, []
    for message in (*packet_outs, controller.messages.fence(2**40 + 7)):
        switch.client.send(message)
    while True:
        packets, _ = controller.inbox.take(PATIENCE)
        assert packets
        upcalls = [controller.messages.upcall(packet) for packet in packets]
        seen += (upcall for upcall in upcalls if upcall.reason != Reason.FENCE)
        if 2**40 + 7 in map(controller.messages.fence_of, upcalls):
            return seen
        switch.cache.handle(upcalls, 0)


@on_each_target
def test_punts_come_rewritten_and_no_faster_than_allowed(target):
    punt = PUNT._replace(rewrite=writing(nw_ttl=3), end=replace(PUNT.end, recirc_id=77))
    with running(target, by_pass([output(2), punt])) as switch:
        switch.forward([(1, udp())])
        switch.cache.meters.limit_punts(1, burst=3)
        switch.cache.meters.set_time(0)
        messages = switch.player.controller.messages
        punts = upcalls_until_a_fence(switch, [messages.receive(udp(), 1)] * 5)
        flows = [switch.cache.upcalls.punted(upcall) for upcall in punts]
        statistics = switch.statistics()
    frame = apply_rewrite(udp(), punt.rewrite)
    assert [upcall.frame for upcall in punts] == [frame] * 3
    assert flows == [extract(frame, 1) | 77 << RECIRC_ID.offset] * 3
    assert (statistics["upcalls"], statistics["meters"]) == (1, {})
    assert (statistics["drops"]["punt"], statistics["drops"]["punt_rate"]) == (1, 2)


@on_each_target
def test_an_injected_frame_goes_through_stages_and_is_looked_up_as_the_controllers(target):
    with running(target, by_pass([], [output(3)])) as switch:
        for _ in range(2):
            replicas = (output(2), through(Hash(0, False), look_up(1)))
            upcalls_until_a_fence(switch, switch.cache.upcalls.inject(udp(), replicas))
            while upcalls_until_a_fence(switch):
                pass
        sent = switch.sent
        for port, frames in switch.forward([(1, b"")]).items():  # which waits for the ports
            sent[port] += frames
        ports = {s.IN_PORT.get(megaflow.flow) for megaflow in switch.cache.megaflows}
        assert (ports, switch.statistics()["upcalls"]) == ({CONTROLLER}, 1)
    assert sent == {2: [udp()] * 2, 3: [udp()] * 2}


@on_each_target
def test_what_was_written_reads_back_and_tampering_shows(target):
    labelled = Rewrite(labels=Relabel(0, (0x5140,), 0x8847))
    translator = by_pass(
        [output(2, writing(nw_ttl=3)), output(3, labelled), through(Police(1), look_up(1))], [output(4)]
    )
    with running(target, translator) as switch:
        switch.forward([(1, udp())])
        messages, client, lists = switch.player.controller.messages, switch.client, switch.cache.action_lists

        def entries(table):
            return list(client.read([p4r.Entity(table_entry={"table_id": messages.schema.table(table).id})]))

        stored = {messages.read_megaflow(entity) for entity in entries("megaflow")}
        assert stored == {
            (m.flow & m.mask, m.mask, LEARNED_PRIORITY, m.id, m.actions.id) for m in switch.cache.megaflows
        }
        assert len(stored) == 2
        assert lists.differences() == []

        (relabel,), (rewrite,) = entries("relabel"), entries("rewrite")
        relabel.table_entry.action.action.params[0].value = b"\2"
        stranger = messages.schema.table("action_list").exact_entry(action_id=99)
        messages.schema.action("drop").call(stranger.table_entry, {})
        for kind, entity in ((MODIFY, relabel), (DELETE, rewrite), (INSERT, stranger)):
            assert not client.write(kind, [entity])
        added, changed, missing = lists.differences()
    assert added == "action_list(action_id=0x63) should be absent, and is drop()"
    assert "should be change_labels(pops=0x0" in changed and "is change_labels(pops=0x2" in changed
    assert missing.startswith("rewrite(") and missing.endswith("is absent")

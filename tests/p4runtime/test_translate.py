"""`p4vs translate --format p4runtime`, as another client reads it."""

import re

from finsy.proto import p4r
from google.protobuf import text_format

from p4vs._p4runtime.program import builtin_program
from tests.support.command import p4vs

TABLES = {table.preamble.id: table.preamble.name for table in builtin_program().p4info.tables}


def translate(folder, rules, packets):
    (folder / "flows.txt").write_text(rules)
    (folder / "packets").write_text(packets)
    done = p4vs("translate", folder, "--packets", folder / "packets", "--format=p4runtime")
    preface, *texts = re.split(r"^# WriteRequest \d+$", done.stdout, flags=re.MULTILINE)
    return preface, [text_format.Parse(text, p4r.WriteRequest()) for text in texts], done.stderr


def test_each_request_depends_only_on_those_before_it(tmp_path):
    _, requests, _ = translate(tmp_path, "ip,actions=output:2,mod_nw_tos:8,output:3", "in_port=1,tcp")
    written = [{TABLES.get(each.entity.table_entry.table_id, "group") for each in r.updates} for r in requests]
    assert written == [{"group"}, {"rewrite"}, {"action_list"}, {"megaflow"}]


def test_port_with_another_number_in_the_program_is_named(tmp_path):
    preface, requests, _ = translate(tmp_path, "actions=output:1000", "in_port=1")
    assert preface == "# Port 1000 is port 508 in the P4 program.\n"
    assert requests[0].updates[0].entity.table_entry.action.action.params[0].value == (508).to_bytes(2)


def test_what_needs_a_controller_is_left_out_with_a_warning(tmp_path):
    _, requests, said = translate(tmp_path, "sctp,actions=set_field:9->sctp_dst,output:2", "in_port=1,sctp")
    assert requests == [] and "1 megaflows are left out" in said

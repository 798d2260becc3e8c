"""What lint finds, and above all what it must not claim."""

import json

import pytest

from tests.answers.support import findings_of, write_pipeline
from tests.support.command import p4vs

PORTS = "1 a dummy; 2 b dummy"
TO_TABLE_7 = "ff.ff.00.10.00.00.23.20.00.0e.ff.f8.07.00.00.00"


def case(name, flows, *expected, **files):
    """Each expected finding is its severity, its kind, and the lines of its rules."""
    return pytest.param(flows, files, expected, id=name)


SHADOWS = [
    case("by one", "priority=9,ip,actions=1; priority=5,tcp,actions=2", "warning shadowed 2 1"),
    case("with the same actions", "priority=9,ip,actions=1; priority=5,tcp,actions=1", "note shadowed 2 1"),
    case(
        "by two halves",
        "priority=9,ip,nw_dst=10.0.0.0/9,actions=1; priority=8,ip,nw_dst=10.128.0.0/9,actions=1;"
        " priority=7,ip,nw_dst=10.0.0.0,actions=1; priority=5,ip,nw_dst=10.0.0.0/8,actions=2",
        "warning shadowed 4 1 2",
        "note shadowed 3 1",
    ),
    case("not by one half", "priority=9,ip,nw_dst=10.0.0.0/9,actions=1; priority=5,ip,nw_dst=10.0.0.0/8,actions=2"),
    case("not by a rule that expires", "priority=9,hard_timeout=5,ip,actions=1; priority=5,tcp,actions=2"),
    case(
        "not by a rule that learning may replace",
        "priority=9,ip,actions=learn(table=0,priority=9,hard_timeout=1,eth_type=0x800); priority=5,tcp,actions=2",
    ),
    case(
        "not by a clause",
        "priority=9,ip,actions=conjunction(1,1/2); priority=9,tcp,actions=conjunction(1,2/2);"
        " priority=1,conj_id=1,actions=1; priority=0,udp,actions=2",
    ),
    case("contradictory flags", "ct_state=+new+est+trk,actions=1", "warning unreachable-rule 1"),
]
OVERLAPS = [
    case("of two fields", "in_port=1,actions=2; ip,actions=1", "warning overlap 2 1"),
    case("not with the same actions", "in_port=1,actions=load:1->reg0[]; ip,actions=set_field:1->reg0,note:00"),
    case(
        "not below a rule that settles it", "in_port=1,actions=2; ip,actions=1; priority=40000,in_port=1,ip,actions=3"
    ),
    case(
        "not in a state that no connection has",
        "ip,actions=ct(table=1); table=1,ct_state=+new+trk,actions=1; table=1,ct_state=+est+trk,actions=2",
    ),
    case(
        "not in registers that never come together",
        "arp,actions=load:1->reg0[],goto_table:1; ip,actions=load:1->reg1[],goto_table:1;"
        " table=1,reg0=1,actions=1; table=1,reg1=1,actions=2",
    ),
]
REACH = [
    case("no jump", "actions=1; table=4,actions=2", "warning unreachable-table 2"),
    case(
        "only a shadowed jump",
        "priority=9,actions=1; priority=1,ip,actions=goto_table:4; table=4,actions=2",
        "warning shadowed 2 1",
        "warning unreachable-table 3 2",
    ),
    case(
        "a value that nothing loads",
        "in_port=1,actions=write_metadata:1,goto_table:1; in_port=2,actions=write_metadata:2,goto_table:1;"
        " table=1,actions=goto_table:2; table=2,metadata=2,actions=1; table=2,metadata=3,actions=1",
        "warning unreachable-rule 5",
    ),
    case("another protocol", "ip,actions=goto_table:1; table=1,arp,actions=1", "warning unreachable-rule 2"),
    case("no ct on the way", "ct_state=+trk+est,actions=1", "warning unreachable-rule 1"),
    case("through ct", "ip,actions=ct(table=1); table=1,ct_state=+trk+est,actions=1"),
    case(
        "through a subroutine",
        "actions=resubmit(,1),resubmit(,2); table=1,actions=load:1->reg0[]; table=2,reg0=1,actions=1",
    ),
    case(
        "not through a clone",
        "actions=clone(load:1->reg0[]),resubmit(,2); table=2,reg0=1,actions=1",
        "warning unreachable-rule 2",
    ),
    case(
        "through a learned rule",
        "actions=learn(table=1,load:in_port[]->reg0[0..15]),resubmit(,1),resubmit(,2); table=2,reg0=1,actions=1",
    ),
    case("through the stack", "actions=push:in_port[],pop:reg0[0..15],resubmit(,2); table=2,reg0=1,actions=1"),
    case("through a pause", "actions=controller(pause),resubmit(,2); table=2,reg0=1,actions=1"),
    case("through userdata", f"actions=controller(userdata={TO_TABLE_7}); table=7,reg0=1,actions=1"),
    case("perhaps by a controller", "actions=controller(userdata=01); table=7,actions=1", "note unreachable-table 2"),
    case("with another port", "in_port=1,actions=resubmit(9,1); table=1,in_port=9,actions=2", ports=PORTS),
    case(
        "with the own port again",
        "in_port=1,actions=resubmit(2,1); table=1,in_port=2,actions=resubmit(,2); table=2,in_port=1,actions=2",
    ),
    case(
        "through a bucket, whose edits come first",
        "actions=group:1; table=2,reg0=1,actions=1",
        groups="group_id=1,type=all,bucket=actions=resubmit(,2),load:1->reg0[]",
    ),
    case("under a label", "mpls,actions=pop_mpls:0x800,goto_table:1; table=1,tcp,actions=1"),
]
LOOPS = [
    case("to itself", "tcp,actions=resubmit(,0)", "error loop 1"),
    case("of two tables", "ip,actions=goto_table:1; table=1,tcp,tp_dst=80,actions=resubmit(,0)", "error loop 1 2"),
    case("through ct", "ip,actions=ct(table=0)", "error loop 1"),
    case(
        "of two states",
        "reg0=0,actions=load:1->reg0[],resubmit(,0); reg0=1,actions=load:0->reg0[],resubmit(,0)",
        "error loop 1 2",
    ),
    case("through a group", "actions=group:1", "error loop 1 1", groups="group_id=1,type=all,bucket=resubmit(,0)"),
    case("that only the TTL ends", "ip,actions=dec_ttl,resubmit(,0)", "warning loop 1"),
    case("through the stack", "reg0=0,actions=push:reg0[],pop:reg0[],resubmit(,0)", "error loop 1"),
    case("not after a change of state", "reg0=0,actions=load:1->reg0[],resubmit(,0); reg0=1,actions=1"),
    case("not when a higher rule takes over", "priority=1,actions=load:1->reg0[],resubmit(,0); reg0=1,actions=1"),
    case("not once tracked", "ip,ct_state=-trk,actions=ct(table=0); ip,ct_state=+trk,actions=1"),
    case("not with another port", "in_port=1,actions=resubmit:2; in_port=2,actions=3"),
    case("not after an exit", "actions=resubmit(,1),resubmit(,0); table=1,actions=exit"),
    case("not while tags come off", "vlan_tci=0x1000/0x1000,actions=pop_vlan,resubmit(,0)"),
]
REFERENCES = [
    case("a group", "ip,actions=group:7; arp,actions=group:7", "error missing-group 1 2", groups=""),
    case("a meter", "actions=meter:7,1", "error missing-meter 1", meters=""),
    case("a port", "in_port=1,actions=7; in_port=7,actions=LOCAL", "warning missing-port 1 2", ports=PORTS),
    case("a table", "actions=goto_table:7", "note empty-table 1"),
    case("a clause", "ip,actions=conjunction(1,1/2); conj_id=1,actions=1", "warning conjunction 1 2"),
    case(
        "clauses at two priorities",
        "priority=9,ip,actions=conjunction(1,1/2); priority=8,tcp,actions=conjunction(1,2/2); conj_id=1,actions=1",
        "warning conjunction 1 2 3",
    ),
    case("a conj_id", "ip,actions=conjunction(1,1/2); tcp,actions=conjunction(1,2/2)", "warning conjunction 1 2"),
    case("a prerequisite", "nw_dst=10.0.0.1,actions=1", "warning loading 1"),
]


@pytest.mark.parametrize(("flows", "files", "expected"), [*SHADOWS, *OVERLAPS, *REACH, *LOOPS, *REFERENCES])
def test_findings(tmp_path, flows, files, expected):
    found = findings_of(write_pipeline(tmp_path, flows, **files))
    assert tuple(" ".join([f.severity, f.kind, *(str(place.line) for place in f.places)]) for f in found) == expected


def test_the_status_follows_the_gravest_finding(tmp_path):
    write_pipeline(tmp_path, "actions=goto_table:7; table=4,actions=2")

    def status(*options):
        return p4vs("lint", tmp_path, *options, check=False).returncode

    assert status() == status("--entry=4", "--fail-on=note") == 1
    assert status("--entry=4") == status("--fail-on=error") == status("--ignore=unreachable-table") == 0


def test_text_stays_short_and_json_has_everything():
    flows = "priority=999,actions=1\n" + "".join(f"priority={n},tcp,actions=2\n" for n in range(500))
    text = p4vs("lint", "-", input=flows, check=False).stdout
    assert text.startswith("<stdin>:2: warning: this rule never wins") and len(text.splitlines()) < 50
    assert "and 492 more shadowed warnings" in text and "501 rules: 500 warnings" in text
    assert p4vs("lint", "-", "--all", input=flows, check=False).stdout.count("[shadowed]") == 500
    data = json.loads(p4vs("lint", "-", "--format=json", input=flows, check=False).stdout)
    assert (data["format"], len(data["findings"])) == (1, 500)
    assert data["findings"][0]["rules"][1] == {
        "file": "<stdin>",
        "line": 1,
        "text": "table=0,priority=999 actions=output:1",
    }

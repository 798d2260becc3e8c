"""Dumps, scripts and pasted terminals."""

import re
import textwrap

import pytest

from p4vs._errors import P4vsError
from p4vs._rules.load import parse_pipeline
from p4vs._rules.printing import format_rules
from tests.support.ovs import running_ovs

ONE, TWO = "priority=7,tcp,in_port=1,tp_dst=22,actions=ct(commit,zone=3),output:2", "table=1,actions=resubmit(,2)"
DUMP = """NXST_FLOW reply (xid=0x4):
 cookie=0x0, duration=9.1s, table=0, n_packets=4, n_bytes=240, idle_age=2, priority=7,tcp,in_port=1,tp_dst=22 \
actions=ct(commit,zone=3),output:2
 cookie=0x0, duration=9.1s, table=1, n_packets=0, n_bytes=0, idle_age=9, actions=resubmit(,2)
"""
ADD = f'ovs-ofctl add-flow br0 "{ONE}"\novs-ofctl add-flow br0 "{TWO}"\n'
PROMPTS = ["$", "#", "root@hv1:~#", "[me@hv1 ~]$", "(venv) me@hv1:~/x$", "sh-4.4#", "mininet>", "PS C:\\>", "hv1:~#"]


def cut_at(width, text):
    return "\n".join(line[at : at + width] for line in text.splitlines() for at in range(0, len(line), width))


SAVED = {
    **{f"prompt {prompt}": f"{prompt} sudo ovs-ofctl dump-flows br0\n{DUMP}{prompt} " for prompt in PROMPTS},
    **{f"typed at {prompt}": textwrap.indent(ADD, f"{prompt} ") for prompt in PROMPTS if prompt != "#"},
    "other output": f"$ ovs-vsctl show\nf00\n    Bridge br0\n$ ovs-ofctl dump-flows br0 | grep -v x\n{DUMP}$ ls\na b\n",
    "wrapped, from another command": "$ ./dump.sh\n" + cut_at(60, DUMP.partition("\n")[2]),
    "cat": f"$ cat flows.txt\n{ONE}\n{TWO}\n",
    "a failed try": f"$ ovs-ofctl dump-flows br0\novs-ofctl: br0: failed to connect to socket (Broken pipe)\n{DUMP}",
    "a pager": f"{DUMP}--More--(50%)\n(END)",
    "Mininet": f"mininet> dpctl dump-flows\n*** s1 --------\n{DUMP}",
    "antctl": f"FLOW\n{ONE}\n{TWO}",
    "a reply in parts": DUMP.replace("):", "): flags=[more]", 1).replace(":2\n", ":2\nNXST_FLOW reply (xid=0x4):\n"),
    "a prompt after lines of one width": f"{TWO}\n{ONE}\n{ONE}\nroot@hv1:~# ",
    "a mail": textwrap.indent(DUMP, "> > "),
    "Markdown": f"```console\n{DUMP}```\n",
    "strings in a program": f'\t"{ONE}",\n\t"{TWO}",',
    "numbered lines": f"     1\t{ONE}\n2:{TWO}",
    "a web page": " ".join(DUMP.split()),
    "wrapped at spaces": "\n".join(textwrap.fill(line, 60, break_long_words=False) for line in DUMP.splitlines()),
    "backslashes": ONE.replace(",", ",\\\n  ") + f"\n{TWO}",
    "a bundle": f"flow add {ONE}\ngroup add group_id=1,type=all\nflow add {TWO}",
    "a script": f"#!/bin/sh\nset -e\necho 'adding actions=...'\n{ADD}sleep 1 # done\n",
    "typographic": ADD.replace('"', "\u201c", 1).replace('2"', "2\u201d").replace("add-", "\u2013O OpenFlow13 add-"),
    "options and quotes": f"""
        sudo /usr/bin/ovs-ofctl -O OpenFlow13 del-flows br0 2>/dev/null || true
        ovs-ofctl --protocols=OpenFlow13 add-flow br0 \\
            '{ONE}' && ovs-ofctl add-flow br0 -OOpenFlow13 table=1,actions=resubmit\\(,2\\); echo ok""",
    "a rule over lines": 'ovs-ofctl add-flow br0 "' + ONE.replace("2,", "2, \\\n ").replace("7,", "7,\n") + f'"\n{TWO}',
    "variables": f"""
        BR=$1; OFCTL="sudo ovs-ofctl -O OpenFlow13"
        export port=22
        ACTIONS='resubmit(,2)'
        for each in a b; do echo $each; done
        $OFCTL add-flow "$BR" "{ONE.replace("22", "${port}")}"
        $OFCTL add-flow ${{BR}} table=1,actions=$ACTIONS""",
    "here-documents": f"""ovs-ofctl add-flow br0 actions=9
cat > f.txt <<'END'\n{ONE}\nEND\novs-ofctl replace-flows br0 f.txt\nT=1
ovs-ofctl add-flows br0 - <<EOF\n# one more\n{TWO.replace("=1", "=$T")}\nEOF""",
    "a pipe": f"echo '{ONE}' | ovs-ofctl add-flows br0 -\n{TWO}",
    "changes": f"""
        ovs-ofctl add-group br0 group_id=1,type=all
        ovs-ofctl add-meter br0 meter=1,kbps,band=type=drop,rate=1
        ovs-ofctl add-flow br0 arp,actions=group:1
        ovs-ofctl add-flow br0 udp,actions=meter:1
        ovs-ofctl add-flow br0 priority=9,tcp,actions=1
        ovs-ofctl mod-flows br0 --strict '{ONE}'
        ovs-ofctl -O OpenFlow13 add-flow br0 table=1,actions=drop
        ovs-ofctl -O OpenFlow13 mod-flows br0 '{TWO}'
        ovs-ofctl --strict del-flows br0 priority=9,tcp
        ovs-ofctl del-groups br0; ovs-ofctl del-meters br0""",
    "ports that a script adds": "ovs-vsctl add-port br0 a -- set interface a ofport_request=2\n"
    + ADD.replace(":2", ":a"),
}


def printed(text, *arguments, **options):
    return sorted(format_rules(parse_pipeline(text, *arguments, **options).rules))


@pytest.mark.parametrize("how", SAVED)
def test_it_reads_like_its_clean_form(how):
    assert printed(SAVED[how]) == printed(f"{ONE}\n{TWO}")
    assert parse_pipeline(SAVED[how]).warnings == []


@pytest.mark.parametrize("width", range(40, 100))
def test_a_dump_cut_at_any_width(width):
    assert printed(cut_at(width, DUMP * 2)) == printed(DUMP)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (ONE.replace(",actions", "\n  actions") + f"\n{TWO}", "joined"),
        (ONE.replace("),", "),\n  ") + f"\n{TWO}", "joined"),
        (f"$ ovs-ofctl dump-flows br0\n actions=9\n$ ovs-ofctl dump-flows br0\n{DUMP}", "several-dumps"),
        (f"$ for b in a b; do ovs-ofctl dump-flows $b; done\n{DUMP}{DUMP}", "several-dumps"),
        (f"{ADD}ovs-ofctl mod-port br0 1 no-flood", "no-effect"),
    ],
)
def test_a_guess_is_named(text, kind):
    assert printed(text) == printed(DUMP)
    assert [warning.kind for warning in parse_pipeline(text).warnings] == [kind]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("priority=1,ip\npriority=2,actions=1", ":1:1: 'priority=1,ip' has no actions"),
        ("priority=1,ip,\npriority=2,actions=1", "has no actions"),
        (f"{DUMP}2", ":4:1: unknown field '2'"),
        (textwrap.indent(ADD, "# "), "the # could be root's prompt or start a comment"),
        (ADD.replace("br0", "br1", 1), "two bridges, 'br1' and 'br0'"),
        (f"# ovs-ofctl dump-flows a\n{DUMP}# ovs-ofctl dump-flows b\n{DUMP}", "two bridges"),
        (f"$ ovs-appctl bridge/dump-flows a\n{DUMP}$ ovs-appctl bridge/dump-flows b\n{DUMP}", "two bridges"),
        (f"*** s1 -----\n{DUMP}*** s2 -----\n{DUMP}", "two bridges, 's1' and 's2'"),
        (f"Here are my flows:\n{DUMP}", ":1:1: 'Here are my flows:' is not a rule"),
        (f"{DUMP}[...]", ":4:1: '[...]' is not a rule"),
        (ADD.replace("22", "$PORT"), ":1:57: only a shell knows the value of '$PORT'"),
        (ADD.replace("22", "$(touch x)"), "only a shell knows"),
        (f"for i in 1 2; do\n{ADD}done", "add-flow is in a loop"),
        (f"setup() {{\n{ADD}}}", "add-flow is in a loop, a branch or a function"),
        (f"if true; then P=1; fi\n{ADD.replace('22', '$P')}", "only a shell knows"),
        ("ovs-ofctl add-flows br0 other.txt", "it reads 'other.txt', which this file does not hold"),
        (ADD.replace("add-flow", "add-flwo"), "did you mean 'add-flow'?"),
        (ADD.replace("ofctl", "ofclt", 1), "'ovs-ofclt' seems to change rules"),
        (f"{ADD}ssh hv1 'ovs-ofctl del-flows br0'", "'ssh' seems to change rules"),
        (f"{ADD}priority=1,ip", "has no actions"),
        (ADD.replace("br0 ", ""), "needs a bridge"),
        (ADD[:-2] + "\n" * 600, "does not end within 500 lines"),
        (ADD[:-2], "never closed"),
        ("recirc_id(0),in_port(1),eth_type(0x0800), packets:0, actions:2", "this is a datapath flow"),
        ("table=A,actions=1\ntable=B,actions=1\ntable=A,ip,actions=1", "table 0 could be 'A' or 'B'"),
        ("A=xx\n" + "A=$A$A\n" * 99 + ADD.replace("22", "$A"), "expand to too much"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_ambiguous_is_named(text, message):
    with pytest.raises(P4vsError, match=re.escape(message)):
        parse_pipeline(text)


NAMED = """\
 table=Root, priority=9,ip actions=goto_table:Guard
 table=Root, priority=0 actions=resubmit(,"Out put")
 table=Guard, priority=5,ip actions=ct(table=Guard),learn(table=Learned),goto_table:7
 table=7, priority=4 actions=goto_table:"Out put"
 table="Out put", priority=3 actions=1
"""


@pytest.mark.parametrize("order", [1, -1])
def test_named_tables_get_numbers_that_keep_their_order(order):
    pipeline = parse_pipeline("\n".join(NAMED.splitlines()[::order]))
    numbers = {name: number for number, name in pipeline.table_names.items()}
    assert 0 == numbers["Root"] < numbers["Guard"] < 7 < numbers["Out put"]
    assert len({7, *numbers.values()}) == 5
    assert sorted(warning.kind for warning in pipeline.warnings) == ["empty-table", "table-numbers"]


def test_every_style_of_a_real_dump():
    rules = "cookie=5,idle_timeout=900,ip,in_port=1,actions=ct(table=5),resubmit(,5),2\ntable=5,actions=drop"
    with running_ovs([1, 2]) as bridge:
        bridge.vsctl(
            "--", "--id=@t", "create", "Flow_Table", 'name="a b"', "--", "set", "bridge", "br0", "flow_tables:5=@t"
        )
        bridge.load(rules)
        dumps = [bridge.ofctl("dump-flows", version=f"OpenFlow1{minor}") for minor in range(6)]
        dumps += [bridge.ofctl("dump-flows", option) for option in ("--no-stats", "--rsort", "--color=always")]
        dumps += [bridge.call("bridge/dump-flows", *options, "br0") for options in ((), ("--offload-stats",))]
        ports, tables = (bridge.ofctl(command, version="OpenFlow10") for command in ("show", "dump-tables"))
        named = bridge.ofctl("dump-flows", "--names")
    assert "output:p2" in named and '"a b"' in named
    for dump in (*dumps, ports + tables + named):
        # bridge/dump-flows shows neither cookies nor timeouts
        assert printed(dump) == printed(rules if "cookie" in dump else rules.split(",", 2)[2]), dump
    assert printed(named, ports, tables_text=tables) == printed(named, ports, tables_text="5 a b") == printed(rules)

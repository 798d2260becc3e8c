"""The whole language, against `ovs-ofctl`."""

import re
from random import Random

import pytest

from p4vs._errors import P4vsError
from p4vs._rules.load import parse_pipeline
from p4vs._rules.printing import format_group, format_meter, format_rule, format_rules, format_tunnel_option
from tests.support.ovs import ofctl, running_ovs
from tests.syntax.spellings import Spellings


def parsed(command, text, version="OpenFlow15"):
    """What a switch would make of it, or None."""
    done = ofctl(command, text, version=version)
    return None if done.returncode or "decode error" in done.stdout else done.stdout.partition("(xid=")[2]


def sort_out(texts, load):
    loaded, refused = {}, []
    for text in texts:
        try:
            loaded[text] = load(text)
        except P4vsError:
            refused.append(text)
    return loaded, refused


def is_weakened(pipeline):
    return any(warning.kind == "weakened" for warning in pipeline.warnings)


def only_openflow10_takes(rule):
    """p4vs lets an action go without its prerequisite, as that version does, even beside what it lacks."""
    return "MATCH_INCONSISTENT" in ofctl("parse-flow", rule).stderr


@pytest.mark.parametrize("seed", range(2))
def test_random_rules_are_read_as_ovs_reads_them(tmp_path, seed):
    spellings = Spellings(Random(seed))
    loaded, refused = sort_out((spellings.rule(priority) for priority in range(1, 1501)), parse_pipeline)
    assert len(loaded) > 800 and len(refused) > 100
    printed = {text: format_rule(pipeline.rules[0]) for text, pipeline in loaded.items()}
    for text, line in printed.items():
        assert list(format_rules(parse_pipeline(line).rules)) == [line], text
    exact = [text for text in loaded if not is_weakened(loaded[text]) and "meter:" not in text]
    exact = [text for text in exact if "push_vlan" not in text or not only_openflow10_takes(text)]
    (tmp_path / "given").write_text("\n".join(exact))
    (tmp_path / "printed").write_text("\n".join(map(printed.get, exact)))
    done = ofctl("diff-flows", tmp_path / "given", tmp_path / "printed")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    # Open vSwitch keeps nd_options_type where it keeps tcp_flags, so takes one for the other.
    for text in [text for text in loaded if is_weakened(loaded[text]) and "nd_options" not in text][:30]:
        assert parsed("parse-flow", text) in (None, parsed("parse-flow", printed[text])), text
    for text in refused[:80]:
        assert parsed("parse-flow", text) is None, text


def test_random_groups_are_read_as_ovs_reads_them():
    spellings = Spellings(Random(1))
    texts = (spellings.group(number) for number in range(80))
    loaded, refused = sort_out(texts, lambda text: parse_pipeline("", groups_text=text).groups.popitem()[1])
    same = [parsed("parse-group", text) for text in loaded]
    assert same == [parsed("parse-group", format_group(group)) for group in loaded.values()]
    assert sum(map(bool, same)) > 0.9 * len(same) > 30
    assert [text for text in refused if parsed("parse-group", text) and not re.search("learn|delete_field", text)] == []


GROUP_COMMANDS = """
group_id=1,type=select,bucket=weight:2,output:1,bucket=output:2
add group_id=2,type=ff,bucket=watch_port:1,1
group_id=3,type=all
insert_bucket group_id=1,command_bucket_id=1,bucket=bucket_id:9,weight:5,actions=drop
insert_bucket group_id=1,command_bucket_id=last,bucket=bucket_id:7,weight:1,actions=1
remove_bucket group_id=1,command_bucket_id=first
modify group_id=2,type=indirect,bucket=2
add_or_mod group_id=4,type=select,selection_method=hash,fields(ip_src=255.0.0.0,tcp_dst),bucket=1
delete group_id=3
"""
METERS = ["meter=1 pktps burst stats bands=type=drop rate=5 burst_size=3 type=drop rate=7 burst_size=4"]
METERS += ["meter=2,kbps,band=type=drop,rate=0x10"]
OPTIONS = "{class=0x102,type=0x80,len=4}->tun_metadata0,{class=0,type=1,len=8}->tun_metadata5"


def test_groups_meters_and_options_are_those_that_a_switch_dumps(tmp_path):
    given = parse_pipeline("", groups_text=GROUP_COMMANDS, meters_text="\n".join(METERS), tlv_text=OPTIONS)
    (tmp_path / "groups").write_text(GROUP_COMMANDS)
    with running_ovs([1, 2]) as bridge:
        bridge.ofctl("add-groups", tmp_path / "groups")
        for meter in given.meters.values():
            bridge.ofctl("add-meter", format_meter(meter))
        for mapping in given.tlv_map.items():
            bridge.ofctl("add-tlv-map", format_tunnel_option(*mapping))
        groups, meters, tlv = (bridge.ofctl(f"dump-{what}") for what in ("groups", "meters", "tlv-map"))
    apart = parse_pipeline("", groups_text=groups, meters_text=meters, tlv_text=tlv)
    for dumped in (apart, parse_pipeline(meters + tlv + groups)):
        assert (dumped.groups, dumped.meters, dumped.tlv_map) == (given.groups, given.meters, given.tlv_map)
    assert (list(given.groups), list(given.meters), list(given.tlv_map)) == ([1, 2, 4], [1, 2], [0, 5])

"""The same ovs-ofctl commands to p4vs and to Open vSwitch, which must answer alike and end with the same tables."""

import re
import shlex
from dataclasses import replace
from random import Random

import pytest

from tests.openflow.idle_switch import idle_agent, serving
from tests.openflow.support import ask
from tests.oracle.case import METERS, TLV_MAP
from tests.oracle.generator.pipelines import random_case
from tests.support.ovs import ofctl


def run(pair, script, *dumps):
    """Returns all that the commands said."""
    said = ""
    for line in script.strip().splitlines():
        said += pair.agree(*shlex.split(line))
        for dump in dumps:
            pair.agree(dump)
    return said


def load(pair, case, folder):
    case.write_rules(folder)
    pair.change("add-tlv-map", ",".join(TLV_MAP))
    for meter in METERS:
        pair.change("add-meter", meter)
    pair.change("add-groups", folder / "groups.txt")
    pair.change("add-flows", folder / "flows.txt", version=case.version)


@pytest.mark.parametrize("seed", [0, 2, 4, 7])
def test_random_pipelines_dump_as_from_open_vswitch(pair, seed, tmp_path):
    """Both when ovs-ofctl loads them, and when p4vs reads the files itself."""
    case = random_case(seed)
    case = replace(case, rules=[re.sub(r"\b(idle|hard)_timeout=\d+", r"\1_timeout=900", rule) for rule in case.rules])
    load(pair, case, tmp_path)
    with serving(idle_agent(case.pipeline()), f"punix:{tmp_path}/socket"):
        for version in ("OpenFlow13", "OpenFlow15"):
            assert "actions=" in pair.agree("dump-flows", version=version)
            pair.agree("dump-groups", version=version)
        done = ofctl("diff-flows", f"unix:{tmp_path}/socket", f"unix:{pair.theirs}", version=case.version)
    assert (done.returncode, done.stdout) == (0, "")


def _random_flow_mod(rng):
    command = rng.choice(("add",) * 4 + ("modify", "modify_strict", "delete_strict", "delete"))
    words = [rng.choice(("", "ip", "tcp", "ip,nw_dst=10.0.0.0/8", "tcp,nw_dst=10.1.0.0/16", "in_port=1", "reg0=1/1"))]
    words += [rng.choice(("table=0", "table=1", "table=1", ""))]
    words += [f"priority={rng.randrange(2)}"] * (command == "add" or command.endswith("strict"))
    cookie = f"cookie={rng.randrange(4)}"
    if command.startswith("delete"):
        return f"{command} {','.join(words)},{rng.choice(('', f'{cookie}/1', 'out_port=2', 'out_port=CONTROLLER'))}"
    words.append(rng.choice(("", cookie, cookie if command == "add" else f"{cookie}/2")))
    words.append(rng.choice(("", "hard_timeout=900", "send_flow_rem,idle_timeout=900")))
    return f"{command} {','.join(words)},actions={rng.choice(('drop', '2', '3', '2,3', 'controller', 'clone(2)'))}"


def test_random_flow_mods(each_version, tmp_path):
    rng = Random(each_version.version)
    for _ in range(5):
        (tmp_path / "mods").write_text("\n".join(_random_flow_mod(rng) for _ in range(25)))
        each_version.change("add-flows", tmp_path / "mods")
        each_version.agree("dump-flows", version="OpenFlow15")
    for selection in ("table=1,tcp", "cookie=1/1", "out_port=2"):
        each_version.agree("dump-flows", selection)
        each_version.agree("dump-aggregate", selection)


def test_replace_flows(each_version, tmp_path):
    (tmp_path / "old").write_text("ip,actions=1\narp,actions=2\ntcp,actions=3\n")
    (tmp_path / "new").write_text("ip,actions=1\narp,actions=3\nudp,actions=mod_tp_dst:5,3\n")
    for name in ("old", "new"):
        each_version.change("replace-flows", tmp_path / name)
    assert each_version.agree("dump-flows").count("actions=") == 3


def test_refused_flow_mods(each_version):
    said = run(
        each_version,
        """
        add-flow priority=5,ip,actions=1
        add-flow priority=5,in_port=1,check_overlap,actions=2
        add-flow actions=group:9
        add-flow tun_metadata3=1,actions=1
        add-flow actions=load:1->tun_metadata3[0..7]
        add-flow actions=controller(meter_id=7)
        dump-flows
        """,
    )
    assert "OVERLAP" in said and "BAD_OUT_GROUP" in said


def test_groups(each_version):
    said = run(
        each_version,
        """
        add-group group_id=1,type=all,bucket=1,bucket=2
        add-group group_id=1,type=all
        mod-group group_id=2,type=all
        mod-group --may-create group_id=2,type=select,bucket=weight:3,1,bucket=group:1
        add-group group_id=3,type=ff,bucket=watch_port:1,1,bucket=watch_group:1,2
        mod-group group_id=1,type=indirect,bucket=3
        add-flow ip,actions=group:1
        add-flow arp,actions=clone(group:2),group:3
        del-groups group_id=1
        del-groups group_id=77
        dump-groups
        dump-group-stats
        """,
    )
    assert "GROUP_EXISTS" in said and "UNKNOWN_GROUP" in said
    assert each_version.agree("dump-flows").count("actions=") == 1


def test_buckets(pair):
    said = run(
        pair,
        """
        add-group group_id=1,type=select,selection_method=hash,fields(ip_src=255.0.0.0,tcp_dst),bucket=bucket_id:5,1
        insert-buckets group_id=1,command_bucket_id=first,bucket=bucket_id:6,weight:2,2,bucket=bucket_id:7,weight:1,3
        insert-buckets group_id=1,command_bucket_id=last,bucket=bucket_id:8,2
        insert-buckets group_id=1,command_bucket_id=7,bucket=bucket_id:9,weight:4,2
        insert-buckets group_id=1,command_bucket_id=7,bucket=bucket_id:9,weight:4,2
        insert-buckets group_id=1,command_bucket_id=70,bucket=bucket_id:10,2
        remove-buckets group_id=1,command_bucket_id=first
        remove-buckets group_id=1,command_bucket_id=last
        remove-buckets group_id=1,command_bucket_id=9
        remove-buckets group_id=1,command_bucket_id=9
        remove-buckets group_id=1,command_bucket_id=all
        """,
        "dump-groups",
    )
    assert "BUCKET_EXISTS" in said and "UNKNOWN_BUCKET" in said


@pytest.mark.parametrize("version", ["OpenFlow13", "OpenFlow15"])
def test_meters(pair, version):
    pair.version = version
    said = run(
        pair,
        """
        add-meter meter=1,kbps,burst,stats,band=type=drop,rate=5,burst_size=9,type=drop,rate=7,burst_size=1
        add-meter meter=1,pktps,band=type=drop,rate=5
        mod-meter meter=2,pktps,band=type=drop,rate=5
        add-meter meter=2,pktps,band=type=dscp_remark,rate=5,prec_level=1
        add-flow ip,actions=meter:1,2
        add-flow arp,actions=meter:1,2
        add-flow tcp,actions=meter:9,2
        dump-meters
        meter-stats
        mod-meter meter=1,pktps,band=type=drop,rate=6
        dump-meters
        del-meter meter=1
        """,
    )
    assert "METER_EXISTS" in said and "INVALID_METER" in said
    assert pair.agree("dump-flows") == ""


def test_the_map_of_tunnel_options(each_version):
    said = run(
        each_version,
        """
        add-tlv-map {class=1,type=2,len=4}->tun_metadata0,{class=1,type=3,len=124}->tun_metadata9
        add-tlv-map {class=1,type=4,len=4}->tun_metadata0
        add-tlv-map {class=1,type=2,len=4}->tun_metadata1
        add-tlv-map {class=2,type=1,len=124}->tun_metadata2,{class=2,type=2,len=124}->tun_metadata3
        dump-tlv-map
        add-flow tun_metadata0=5,actions=1
        del-tlv-map {class=1,type=2,len=4}->tun_metadata0
        del-tlv-map {class=1,type=3,len=124}->tun_metadata9
        dump-tlv-map
        """,
    )
    assert "ALREADY_MAPPED" in said and "INVALID_TLV_DEL" in said


def test_a_bundle_is_applied_whole_or_not_at_all(each_version, tmp_path):
    each_version.change("add-flow", "arp,actions=1")
    good = "flow delete arp\ngroup add group_id=1,type=all,bucket=1\nflow add ip,actions=group:1\n"
    version = max(each_version.version, "OpenFlow13")
    for bad in ("group add group_id=1,type=all", "flow add tcp,actions=group:2", "flow add tun_metadata7=1,actions=1"):
        (tmp_path / "bundle").write_text(good + bad)
        assert "Error" in ask(each_version.ours, "bundle", tmp_path / "bundle", version=version)
        assert "arp" in each_version.agree("dump-flows") and each_version.agree("dump-groups") == ""
    (tmp_path / "bundle").write_text(good)
    each_version.change("bundle", tmp_path / "bundle", version=version)
    assert "arp" not in each_version.agree("dump-flows") and "group_id=1" in each_version.agree("dump-groups")


def test_settings(each_version):
    said = run(each_version, "set-frags drop\nget-frags\nset-frags nx-match\nget-frags\nset-frags normal")
    assert said == "dropnx-match"
    run(each_version, "ct-flush-zone 5\nct-flush\nct-flush zone=1 ct_nw_src=1.1.1.1,ct_nw_proto=6,ct_tp_src=1")


def test_table_mods(pair):
    script = "mod-table 1 evict\nmod-table 1 vacancy:10,90\nmod-table 1 noevict\nmod-table 1 novacancy"
    assert run(pair, script, "dump-table-desc") == ""

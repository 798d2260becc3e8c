"""Real messages: what stock ovs-ofctl sends for one of each of its commands, and for random rules and groups."""

import shlex
import tempfile
from functools import cache
from random import Random
from unittest.mock import patch

from p4vs._openflow import connection
from tests.openflow.idle_switch import idle_agent, serving
from tests.openflow.support import VERSIONS
from tests.support.ovs import ofctl
from tests.support.switch import udp
from tests.syntax.spellings import Spellings

_COMMANDS = f"""show
    add-tlv-map {{class=1,type=2,len=8}}->tun_metadata1
    dump-tlv-map
    del-tlv-map {{class=1,type=2,len=8}}->tun_metadata1
    add-meter meter=3,kbps,burst,band=type=drop,rate=5,burst_size=9
    dump-meters
    meter-stats meter=1
    meter-features
    del-meter meter=1
    add-group group_id=8,type=select,selection_method=hash,fields(ip_src),bucket=weight:2,1
    insert-buckets group_id=3,command_bucket_id=first,bucket=bucket_id:7,2
    remove-buckets group_id=3,command_bucket_id=last
    mod-group group_id=3,type=ff,bucket=watch_port:1,2
    dump-groups
    dump-group-stats
    dump-group-features
    del-groups group_id=3
    add-flow --flow-format=OpenFlow10 tcp,dl_vlan=1,nw_dst=10.0.0.0/8,check_overlap,actions=mod_tp_dst:1,2
    add-flow --bundle table=1,udp,actions=1
    mod-flows table=0,cookie=1/1,ip,actions=dec_ttl,2
    del-flows --strict priority=5,ip,out_port=2
    dump-flows table=0,ip
    dump-aggregate
    dump-desc
    dump-tables
    dump-table-desc
    dump-table-features
    dump-ports 1
    queue-stats 1
    queue-get-config 1
    mod-port 1 no-forward
    mod-table 1 vacancy:10,90
    set-frags drop
    ct-flush-zone 5
    ct-flush zone=1 ct_nw_src=1.1.1.1,ct_nw_proto=6,ct_tp_src=1 ct_nw_dst=2.2.2.2
    packet-out in_port=1,packet={udp().hex()},actions=dec_ttl,group:3,table"""


def _commands(rules):
    spellings = Spellings(Random(1))
    yield from (shlex.split(line) for line in _COMMANDS.splitlines())
    yield from (["add-flow", spellings.rule(5)] for _ in range(rules))
    yield from (["add-group", spellings.group(number)] for number in range(20, 20 + rules // 10))


@cache
def recorded(version, rules=0):
    """The messages of each command, without those that an earlier command sent."""
    heard, commands, answer = {}, [], connection.answer

    def listen(agent, session, raw):
        if heard.setdefault(raw[:4] + raw[8:], raw) is raw or "bundle" in str(words):
            commands[-1].append(raw)
        return answer(agent, session, raw)

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(connection, "answer", listen),
        serving(idle_agent(), f"punix:{folder}/socket"),
    ):
        for words in _commands(rules):
            commands.append([])
            ofctl(words[0], f"unix:{folder}/socket", *words[1:], version=VERSIONS[version])
    return list(filter(None, commands))

"""`p4vs run --p4runtime` on a target that an earlier controller has used."""

import pytest

from tests.p4runtime.stock import installed
from tests.support.command import daemon


def received(host):
    return int(host.run("cat", "/sys/class/net/eth0/statistics/rx_packets").stdout)


@pytest.mark.parametrize("name", ["dpdk", "bmv2", "t4p4s"])
def test_replicas_of_an_earlier_controller_are_gone(network, name, tmp_path):
    installed(name)
    sender, *hosts = (network.add_host(number) for number in (1, 2, 3, 4))
    common, prefix = (f"--target={name}", "--p4runtime=9559"), network.switch.prefix
    with daemon("datapath", *common, *(f"--port={n}=port{n}" for n in (1, 2, 3, 4)), prefix=prefix):
        for outputs, reached in (("2,3", [True, True, False]), ("2,4", [True, False, True])):
            (tmp_path / "flows.txt").write_text(f"in_port=1,actions={outputs}")
            with daemon("run", tmp_path, *common, prefix=prefix):
                before = [received(host) for host in hosts]
                for _ in range(10):
                    sender.pings("10.0.0.255", "-b")
                    if received(hosts[0]) >= before[0] + 3:
                        break
                assert [received(host) > count for host, count in zip(hosts, before, strict=True)] == reached

"""Stock ovs-vsctl, ovs-ofctl and ovs-appctl on `p4vs run --ovsdb`, with real hosts."""

import json
import re

from tests.support.command import daemon
from tests.support.hosts import copies_a_file
from tests.support.userspace_ovs import until

TWO_PORTS = "add-br br0 -- add-port br0 port1 -- add-port br0 port2"


def misses(one, address):
    return one.run("ping", "-c1", "-W0.3", address, check=False).returncode != 0


def test_hosts_in_one_vlan_reach_each_other_and_hosts_in_two_do_not(host, hosts):
    host.vsctl("add-br br0")
    for number, tag in ((1, 10), (2, 10), (3, 20), (4, 20)):
        host.vsctl(f"add-port br0 port{number} tag={tag}")
    assert hosts[1].pings("10.0.0.2") and hosts[3].pings("10.0.0.4")
    assert misses(hosts[1], "10.0.0.3") and misses(hosts[4], "10.0.0.2")
    assert copies_a_file(hosts[1], hosts[2], "10.0.0.2")
    host.vsctl("set port port3 tag=10")
    assert misses(hosts[4], "10.0.0.3"), "ovs-vsctl returns only when the change is in force"
    assert hosts[3].pings("10.0.0.1")
    assert {line.split()[1] for line in host.appctl("fdb/show br0").splitlines()[1:]} >= {"10"}


def test_an_internal_port_is_an_interface_of_the_host(host, hosts):
    host.vsctl("add-br br0 -- set bridge br0 other_config:hwaddr=02:00:00:00:aa:01 -- add-port br0 port1")
    host.vsctl("add-port br0 own -- set interface own type=internal mtu_request=1400 mac='\"02:00:00:00:aa:02\"'")
    for name, mac, mtu in (("br0", "02:00:00:00:aa:01", 1500), ("own", "02:00:00:00:aa:02", 1400)):
        (link,) = json.loads(host("ip", "-json", "link", "show", name).stdout)
        assert (link["address"], link["mtu"]) == (mac, mtu)
        until(lambda: (host.get("interface", name, "mac_in_use"), host.get("interface", name, "mtu")) == (mac, mtu))  # noqa: B023
    assert (host.get("bridge", "br0", "datapath_id"), host.get("interface", "br0", "ofport")) == (
        "000002000000aa01",
        65534,
    )
    host("ip", "address", "add", "10.0.0.100/24", "dev", "own")
    host("ip", "link", "set", "own", "up")
    assert copies_a_file(hosts[1], host.namespace, "10.0.0.100")
    host.vsctl("del-br br0")
    assert host("ip", "link", "show", "own", check=False).returncode


def test_port_numbers_are_asked_for_kept_and_not_soon_used_again(host):
    def numbers():
        return {name: host.get("interface", name, "ofport") for name in host.vsctl("list-ports br0").split()}

    host.vsctl(TWO_PORTS)
    assert numbers() == {"port1": 1, "port2": 2}
    host.vsctl("add-port br0 port3 -- set interface port3 ofport_request=1")
    assert numbers() == {"port1": 3, "port2": 2, "port3": 1}
    host.vsctl("del-port port2")
    host.vsctl("add-port br0 port4")
    assert numbers() == {"port1": 3, "port3": 1, "port4": 4}
    assert re.findall(r" (\w+)\((\w+)\): addr", host.ofctl("show br0")) == [
        ("1", "port3"), ("3", "port1"), ("4", "port4"), ("LOCAL", "br0"),
    ]  # fmt: skip


def test_link_state_and_statistics_are_written_back(host, hosts):
    host.vsctl(TWO_PORTS)
    assert hosts[1].pings("10.0.0.2")
    until(lambda: host.get("interface", "port1", "statistics").get("rx_packets", 0) >= 3)
    for state, resets in (("down", 1), ("up", 2)):
        host("ip", "link", "set", "port2", state)
        host.vsctl(f"wait-until interface port2 link_state={state} admin_state={state} link_resets={resets}")
    assert "geneve" in host.get("open", ".", "iface_types")
    host.vsctl("-- --id=@d create datapath datapath_version=0 -- set open . datapaths:netdev=@d")
    assert host.get("datapath", host.vsctl("get open . datapaths:netdev"), "capabilities")["ct_state"] == "true"


def test_patch_ports_join_bridges_in_one_megaflow(host, hosts):
    host.vsctl(
        "add-br a -- add-br b -- add-port a port1 -- add-port b port2 -- set bridge a fail_mode=secure"
        " -- add-port a a-b -- set interface a-b type=patch options:peer=b-a"
    )
    assert "No usable peer" in host.get("interface", "a-b", "error")
    host.vsctl("add-port b b-a -- set interface b-a type=patch options:peer=a-b")
    assert host.get("interface", "a-b", "error") == [] and misses(hosts[1], "10.0.0.2")
    host.ofctl("add-flow a in_port=port1,actions=a-b")
    host.ofctl("add-flow a in_port=a-b,actions=port1")
    assert hosts[1].pings("10.0.0.2")
    labels = dict(re.findall(r"(\S+) \w+/(\d+):", host.appctl("dpif/show")))
    assert re.search(rf"in_port\({labels['port1']}\).* actions:{labels['port2']}\n", host.appctl("dpctl/dump-flows"))
    assert "crossing to bridge b" in host.appctl("ofproto/trace a in_port=port1")
    assert int(re.search(r"tx pkts=(\d+)", host.ofctl("dump-ports a a-b"))[1]) >= 3
    assert "NORMAL" in host.ofctl("dump-flows b") and "NORMAL" not in host.ofctl("dump-flows a")
    host.vsctl("del-br b")
    assert misses(hosts[1], "10.0.0.2")


def test_ports_come_and_go_while_traffic_flows(host, hosts):
    host.vsctl(TWO_PORTS)
    assert hosts[1].pings("10.0.0.2")
    pings = "import subprocess; subprocess.run('ping -q -c1000 -i0.003 -W20 10.0.0.2'.split())"
    with hosts[1].python(pings) as pinger:
        while pinger.poll() is None:
            host.vsctl("add-port br0 port3 -- add-br br1 -- add-port br1 port4")
            host.vsctl("del-port port3 -- del-br br1")
        assert " 0% packet loss" in pinger.stdout.read()


def test_a_port_moves_to_another_bridge_in_one_transaction(host, hosts):
    host.vsctl(f"{TWO_PORTS} -- add-br br1 -- add-port br1 port3")
    assert hosts[1].pings("10.0.0.2")
    host.vsctl("del-port port1 -- add-port br1 port1")
    assert misses(hosts[1], "10.0.0.2") and hosts[1].pings("10.0.0.3")


def test_policing_drops_what_is_over_the_rate(host, hosts):
    def answered():
        done = hosts[1].run("ping", "-q", "-c50", "-l50", "-s1200", "-W0.5", "10.0.0.2", check=False)
        return int(re.search(r"(\d+) received", done.stdout)[1])

    host.vsctl(TWO_PORTS)
    assert hosts[1].pings("10.0.0.2")
    host.vsctl("set interface port1 ingress_policing_rate=1 ingress_policing_burst=100")
    assert 5 <= answered() <= 11
    host.vsctl("set interface port1 ingress_policing_rate=0")
    assert answered() == 50


def test_rules_choose_a_queue_which_shapes_marks_and_counts(host, hosts):
    def sent_by_queue():
        return {
            int(n): int(count)
            for n, count in re.findall(r"queue (\d+): bytes=\d+, pkts=(\d+)", host.ofctl("queue-stats br0 port2"))
        }

    def longest_ping_ms(address):
        done = hosts[1].run("ping", "-q", "-c10", "-l10", "-s1222", "-W20", address)
        return float(re.search(r"= [\d.]+/[\d.]+/([\d.]+)", done.stdout)[1])

    host.vsctl(
        f"{TWO_PORTS} -- set port port2 qos=@qos -- --id=@qos create qos type=linux-htb other_config:max-rate=100000000"
        " queues:7=@slow -- --id=@slow create queue other_config:max-rate=100000 dscp=10"
    )
    assert hosts[1].pings("10.0.0.2")
    assert sent_by_queue()[0] >= 3 and sent_by_queue()[7] == 0
    host.ofctl("add-flow br0 icmp,in_port=port1,actions=set_queue:7,NORMAL")
    assert longest_ping_ms("10.0.0.2") > 600, "ten frames of 10 kbit at 100 kbit/s"
    assert sent_by_queue()[7] == 10
    assert "set(ipv4(tos=0x28/0xfc))" in host.appctl("ofproto/trace br0 icmp,in_port=port1,dl_dst=ff:ff:ff:ff:ff:ff")
    host.ofctl("add-flow br0 icmp,in_port=port1,actions=enqueue:port2:7")
    assert hosts[1].pings("10.0.0.2") and sent_by_queue()[7] == 13
    host.vsctl("clear port port2 qos")
    assert hosts[1].pings("10.0.0.2") and not sent_by_queue()


def test_a_vhost_user_server_and_its_guest_are_both_ports(host, hosts):
    """The guest is DPDK's virtio-user, in a second switch."""
    host.vsctl("add-br br0 -- add-port br0 port1 -- add-port br0 vm -- set interface vm type=dpdkvhostuser")
    assert host.get("interface", "vm", "link_state") == "down"
    (rules := host.folder / "guest.txt").write_text("in_port=1,actions=2\nin_port=2,actions=1")
    ports = f"--port=1=dpdk:net_virtio_user0,path={host.folder}/vm", "--port=2=port2"
    with daemon("run", rules, *ports, "--buffers=8191", "--max-sleep=500", prefix=host.prefix):
        host.vsctl("wait-until interface vm link_state=up")
        assert copies_a_file(hosts[1], hosts[2], "10.0.0.2", size=1 << 20)
    host.vsctl("wait-until interface vm link_state=down")


def test_a_table_refuses_or_evicts_at_its_limit(host):
    host.vsctl("add-br br0 -- set bridge br0 flow_tables:1=@t -- --id=@t create flow_table name=small flow_limit=2")
    host.ofctl("add-flow br0 table=1,in_port=1,actions=drop")
    host.ofctl("add-flow br0 table=1,in_port=2,hard_timeout=500,actions=drop")
    assert "TABLE_FULL" in host("ovs-ofctl", "add-flow", "br0", "table=1,in_port=3,actions=drop", check=False).stderr
    host.vsctl("set flow_table small overflow_policy=evict")
    host.ofctl("add-flow br0 table=1,in_port=3,actions=drop")
    assert sorted(re.findall(r"in_port=(\d)", host.ofctl("dump-flows br0 table=1"))) == ["1", "3"]
    assert "TABLE_FULL" in host("ovs-ofctl", "add-flow", "br0", "table=1,in_port=4,actions=drop", check=False).stderr
    assert re.search(r'"small".*\n.*active=2.*\n.*max_entries=2', host.ofctl("dump-tables br0"))


def test_a_controller_is_dialled_and_its_standing_written_back(host):
    host.vsctl("add-br br0")
    assert "NORMAL" in host.ofctl("dump-flows br0")
    host.vsctl("set-controller br0 unix:controller")
    assert "NORMAL" not in host.ofctl("dump-flows br0")
    row = host.vsctl("get bridge br0 controller").strip("[]")
    assert host.get("controller", row, "is_connected") is False
    greets = f"""
import socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.bind("{host.folder}/controller")
    server.listen()
    switch = server.accept()[0]
    switch.sendall(bytes.fromhex("0400000800000001"))
    while switch.recv(99):
        pass
"""
    with host.namespace.python(greets):
        host.vsctl(f"wait-until controller {row} is_connected=true status:state=ACTIVE")
        host.vsctl("del-controller br0")
    assert "NORMAL" in host.ofctl("dump-flows br0")
    host.vsctl("set bridge br0 protocols=OpenFlow13")
    assert host("ovs-ofctl", "show", "br0", check=False).returncode and host.ofctl("-O OpenFlow13 show br0")

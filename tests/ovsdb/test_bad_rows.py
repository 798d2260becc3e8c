"""What cannot be done is reported, and the rest is applied."""

import re

import pytest

from tests.support.userspace_ovs import until

TUNNEL = "type=vxlan options:remote_ip=192.0.2.2"


def logged(host, text):
    until(lambda: any(text in line for line in host.switch.said))
    return sum(text in line for line in host.switch.said)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("absent", "type=system", "could not open network device absent (No such device)"),
        ("tap:port3", "type=system", "cannot be a Linux interface"),
        ("longer-than-linux-allows", "type=internal", "cannot be a Linux interface"),
        ("port3", "type=internal", "port3"),
        ("odd", "type=stt", "no interfaces of type 'stt'"),
        ("odd", "type=geneve", "needs its far end"),
        ("odd", "type=geneve options:remote_ip=nowhere", "'nowhere' is not an IP address"),
        ("odd", f"{TUNNEL} options:psk=secret", "options:psk"),
        ("odd", "type=patch", "needs options:peer"),
        ("odd", "type=dpdk", "needs options:dpdk-devargs"),
        ("odd", "type=dpdk options:dpdk-devargs=net_nonesuch0", "net_nonesuch0"),
        ("a/b", "type=dpdkvhostuser", "cannot have a /"),
    ],
)
def test_an_interface_that_cannot_be_opened_says_why(host, name, settings, cause):
    line = f"add-br br0 -- add-port br0 port1 -- add-port br0 {name} -- set interface {name} {settings}"
    assert "Error detected while setting up" in host("ovs-vsctl", *line.split()).stderr
    assert cause in host.get("interface", name, "error")
    assert (host.get("interface", name, "ofport"), host.get("interface", "port1", "ofport")) == (-1, 1)


def test_an_interface_is_taken_up_when_it_appears_and_given_up_when_it_goes(host):
    host.vsctl("add-br br0 -- add-port br0 late")
    for other in ("port1", "port2"):
        host("ip", "link", "add", "late", "type", "veth", "peer", "late-peer")
        host.vsctl("wait-until interface late 'ofport>0' error=[]")
        assert host.get("interface", "late", "ofport") == 1, "its rules still name it"
        host("ip", "link", "delete", "late")
        host.vsctl("wait-until interface late ofport=-1")
        host.vsctl(f"add-port br0 {other}")


def test_controllers_that_cannot_be_had_are_passed_over(host):
    targets = f"unix:{'long' * 40} punix:br0.{'long' * 40} tcp:[ '' unix: ptcp:99999:127.0.0.1"
    host.vsctl(f"add-br br0 -- set-controller br0 {targets}")
    assert host.vsctl("--bare --columns=status list controller").count("state=VOID") == 6
    assert "NORMAL" in host.ofctl("dump-flows br0")


def test_a_controller_is_dialled_once_its_certificates_are_there(host, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    host.vsctl(f"add-br br0 -- set-ssl {key} {certificate} {certificate} -- set-controller br0 ssl:127.0.0.1:6653")
    row = host.vsctl("get bridge br0 controller").strip("[]")
    assert "No such file" in host.get("controller", row, "status")["last_error"]
    assert "NORMAL" not in host.ofctl("dump-flows br0")
    host(*f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=switch -keyout {key} -out {certificate}".split())
    host.vsctl(f"wait-until controller {row} status:state=BACKOFF -- del-ssl")


def test_odd_interfaces_and_routes_of_the_host_do_no_harm(host, hosts):
    host("ip", "link", "add", "a\x01b", "up", "type", "veth", "peer", "odd-peer")
    host("ip", "route", "add", "198.51.100.0/24", "dev", "a\x01b")
    host.vsctl("add-br br0 -- add-port br0 odd-peer")
    assert host.get("interface", "odd-peer", "ofport") == 1
    host("ip", "link", "delete", "odd-peer")


def test_the_later_of_two_equal_tunnels_is_refused(host):
    host.vsctl(f"add-br br0 -- add-br br1 -- add-port br0 old -- set interface old {TUNNEL}")
    host.vsctl(f"add-port br1 new -- set interface new {TUNNEL}")
    assert "old and new would receive the same packets" in host.get("interface", "new", "error")
    assert logged(host, "'old': the host has no route for it by an internal port")
    host.vsctl("del-br br0")
    assert host.get("interface", "new", "ofport") == 1


def test_a_device_that_keeps_failing_does_not_disturb_the_tunnels(host, hosts):
    def outer_packets():
        return int(re.search(r"port 508: .*\n.*RX packets:(\d+)", host.appctl("dpctl/show -s"))[1])

    host.vsctl(f"add-br br0 -- add-port br0 port1 -- add-br br1 -- add-port br1 far -- set interface far {TUNNEL}")
    host.vsctl("add-port br1 port2")
    host("ip", "address", "add", "192.0.2.1/24", "dev", "br0")
    host("ip", "link", "set", "br0", "up")
    host.vsctl("wait-until interface far status:tunnel_egress_iface=br0")
    assert not hosts[2].pings("10.0.0.9", "-c1") and (before := outer_packets())
    host.vsctl("add-port br1 odd -- set interface odd type=dpdk options:dpdk-devargs=net_nonesuch0")
    assert outer_packets() >= before


def test_what_p4vs_lacks_is_logged_once(host, hosts):
    host.vsctl(
        "add-br br0 -- add-port br0 port1 -- add-port br0 port2 -- set interface port1 cfm_mpid=1"
        " -- set bridge br0 stp_enable=true mcast_snooping_enable=true sflow=@s other_config:hwaddr=none"
        " -- --id=@s create sflow targets=127.0.0.1 -- set open . other_config:hw-offload=true other_config:max-idle=x"
        " -- set port port2 other_config:priority-tags=often -- set-controller br0 punix:/elsewhere"
    )
    host.vsctl("add-port br0 port3")
    for text in (
        "no spanning tree",
        "snooping",
        "sFlow",
        "CFM",
        "offload",
        "hwaddr",
        "max-idle",
        "often",
        "/elsewhere",
    ):
        assert logged(host, text) == 1, text
    assert hosts[1].pings("10.0.0.2")


def test_a_bridge_whose_name_leaves_the_run_folder_is_passed_over(host):
    host.vsctl("add-br ../up -- add-br br0")
    assert logged(host, "cannot have a /") and host.appctl("ofproto/list") == "br0\n"

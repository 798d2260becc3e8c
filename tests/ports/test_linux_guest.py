"""A real Linux guest in QEMU, on a port that ovs-vsctl adds.

P4VS_GUEST_ROOT names a folder into which `dpkg-deb -x` has unpacked a Debian kernel and busybox-static.
"""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.command import p4vs
from tests.support.userspace_ovs import p4vs_host, until

MODULES = "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci failover net_failover virtio_net"
INIT = f"""#!/busybox sh
for module in {MODULES}; do /busybox insmod /$module.ko; done
/busybox ip address add 10.0.0.2/24 dev eth0
/busybox ip link set eth0 up
exec /busybox nc -ll -p 7 -e /busybox cat
"""
ECHO = """
import random, socket, threading
data = random.Random(1).randbytes(2 << 20)
with socket.create_connection(("10.0.0.2", 7), timeout=120) as connection:
    threading.Thread(target=connection.sendall, args=(data,)).start()
    print(connection.makefile("rb").read(len(data)) == data)
"""


@pytest.fixture
def boot_options(tmp_path):
    root = Path(os.environ.get("P4VS_GUEST_ROOT", "/nonexistent"))
    if not (shutil.which("qemu-system-x86_64") and (kernel := next(root.glob("boot/vmlinuz-*"), None))):
        pytest.skip("NOT TESTED WITH A LINUX GUEST: install qemu-system-x86, and set P4VS_GUEST_ROOT")
    (folder := tmp_path / "initial").mkdir()
    for file in (root / "bin/busybox", *(next(root.rglob(f"{name}.ko")) for name in MODULES.split())):
        shutil.copy(file, folder)
    (folder / "init").write_text(INIT)
    (folder / "init").chmod(0o755)
    names = "\n".join(file.name for file in folder.iterdir()).encode()
    archive = subprocess.run(["./busybox", "cpio", "-oHnewc"], input=names, cwd=folder, stdout=subprocess.PIPE)
    (tmp_path / "initrd").write_bytes(archive.stdout)
    return ["-kernel", kernel, "-initrd", tmp_path / "initrd", "-append", "console=ttyS0 quiet", "-serial", "stdio"]


def echoes(host):
    until(lambda: host.pings("10.0.0.2"))
    with host.python(ECHO) as client:
        return client.stdout.read() == "True\n"


def test_a_guest_uses_offloads_and_outlives_the_datapath(network, boot_options, tmp_path):
    one, control = network.add_host(1), f"--unixctl={tmp_path}/control"
    machine = f"""
        qemu-system-x86_64 -nodefaults -display none -smp 2 -m 256 -machine accel=tcg,memory-backend=ram
        -object memory-backend-memfd,id=ram,size=256M,share=on -chardev socket,id=end,path={tmp_path}/vm,server=on
        -netdev vhost-user,id=net,chardev=end,queues=2,vhostforce=on
        -device virtio-net-pci,netdev=net,mq=on,vectors=0,romfile=
    """
    with p4vs_host(network.switch, control, "--max-sleep=500") as host:
        host.callback(
            host.enter_context(subprocess.Popen([*machine.split(), *boot_options], stdin=subprocess.DEVNULL)).kill
        )
        host.vsctl(
            "add-br br0 -- add-port br0 port1 -- add-port br0 vm"
            f" -- set interface vm type=dpdkvhostuserclient options:vhost-server-path={tmp_path}/vm"
        )
        assert echoes(one)
        for direction in ("rx", "tx"):
            counts = host.ofctl("dump-ports br0 vm").partition(f"{direction} pkts=")[2].split(",")
            assert int(counts[1].partition("=")[2]) > int(counts[0]) * 1514 / 2, "large segments went whole"
        assert "upgraded" in p4vs("upgrade", control).stdout and echoes(one)
        os.kill(
            *(
                int(each)
                for task in Path(f"/proc/{host.switch.process.pid}/task").iterdir()
                for each in (task / "children").read_text().split()
            ),
            signal.SIGKILL,
        )
        host.switch.until("restarted the target")
        assert echoes(one)

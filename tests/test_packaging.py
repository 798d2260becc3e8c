"""An installed p4vs works far from the checkout."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.command import read_pcap, write_pcap
from tests.support.switch import udp

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)  # by way of the sdist
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("NOT INSTALLED FROM GIT: this is not a git checkout")
    return f"git+file://{ROOT}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_forwards_a_capture(source, tmp_path):
    home = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    # It borrows our dependencies. A folder named in a .pth file has its own .pth files ignored, so not the checkout.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed", source(tmp_path)]
    run(home / "bin/python", "-m", "pip", *install, cwd=tmp_path)
    where = run(home / "bin/python", "-c", "from p4vs_dpdk.build import RUNTIME; print(RUNTIME)", cwd=tmp_path)
    assert where.startswith(str(home))

    (tmp_path / "flows.txt").write_text("udp,actions=output:2\n")
    write_pcap(tmp_path / "in.pcap", [(1, udp())])
    run(home / "bin/p4vs", "replay", "flows.txt", "--in=1=in.pcap", "--out=out", cwd=tmp_path)
    assert read_pcap(tmp_path / "out/2.pcap") == [(1, udp())]

    run(home / "bin/p4vs", "translate", "flows.txt", "--pcap=1=in.pcap", "--report=report.html", cwd=tmp_path)
    style_sheet = (ROOT / "controller/p4vs/_answers/report/style.css").read_text()
    assert style_sheet in (tmp_path / "report.html").read_text()

"""Traffic that does harm, and the ways to look at a switch."""

import http.client
import json
import socket
import time
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.command import p4vs
from tests.support.switch import udp

EXAMPLES = Path(__file__).parents[2] / "examples/monitoring"
# Each destination gets a megaflow of its own.
BY_FLOW = "multipath(nw_dst,0,modulo_n,2,0,reg0[0..1])"


def access_list(port):
    """With `mask_multipliers`, as in "Tuple Space Explosion" (CoNEXT 2019)."""
    allowed = ("nw_dst=10.0.0.1", "tp_src=1000")
    rules = [f"priority={9 - rank},in_port={port},udp,{match},actions=2\n" for rank, match in enumerate(allowed)]
    return "".join(rules) + f"priority=1,in_port={port},actions=drop\n"


def mask_multipliers():
    return [udp(1 ^ 1 << address_bit, 1000 ^ 1 << port_bit) for address_bit in range(24) for port_bit in range(16)]


def eventually(look, seconds=60):
    give_up = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < give_up
        time.sleep(0.1)
    return seen


def findings(control, seconds=0.5):
    """Problems by their check, as `p4vs doctor` finds them."""
    done = p4vs("doctor", "--unixctl", control, "--seconds", seconds, "--json", check=False)
    assert done.stdout, done.stderr
    report, problems = json.loads(done.stdout), {}
    for each in report["findings"]:
        if each["is_problem"]:
            problems[each["check"]] = problems.get(each["check"], "") + f"{each['what']}: {each['advice']}\n"
    assert done.returncode == bool(problems) and report["healthy"] == (not problems)
    return problems


def get(address, path="/metrics"):
    """From a unix socket's path, or a port on loopback."""
    connection = http.client.HTTPConnection("127.0.0.1", 80 if isinstance(address, Path) else address, timeout=60)
    if isinstance(address, Path):
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(address))
    connection.request("GET", path)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


class Metrics:
    def __init__(self, address):
        self.text = eventually(lambda: (answer := get(address))[0] == 200 and answer[1])
        self.samples = [sample for family in text_string_to_metric_families(self.text) for sample in family.samples]

    def __call__(self, metric, **labels):
        """The sum of the series that have these labels."""
        found = [each for each in self.samples if each.name == f"p4vs_{metric}"]
        return sum(each.value for each in found if all(each.labels[key] == str(labels[key]) for key in labels))

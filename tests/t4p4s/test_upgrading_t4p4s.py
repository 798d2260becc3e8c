"""`p4vs upgrade` of a real t4p4s switch."""

import pytest

from tests.support.command import p4vs
from tests.t4p4s.switches import needs_switch
from tests.upgrades.support import Conversation, client_and_server, live_switch, shown, strict_nat, switch_apart

_TARGET = "--target=t4p4s"


@needs_switch()
@pytest.mark.parametrize("is_apart", [False, True], ids=["one command", "apart"])
def test_a_connection_through_nat_outlasts_it(network, tmp_path, is_apart):
    client, _ = client_and_server(network)
    common = network, tmp_path, strict_nat(), _TARGET
    with switch_apart(*common, of_datapath=[_TARGET]) if is_apart else live_switch(*common) as switch:
        talk, old = Conversation(network, client, size=100), shown(switch)["pid"]
        assert talk.goes_on()
        p4vs("upgrade", f"--unixctl={switch.control}", *[f"--datapath={switch.parent}"] * is_apart)
        assert shown(switch)["pid"] != old and talk.goes_on() and switch.call("audit")

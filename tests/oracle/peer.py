"""Runs cases through one long-lived Open vSwitch, changing only the settings that differ from the last case's."""

from contextlib import ExitStack

from tests.oracle.case import LEARNED_TABLES, METERS, PORTS, TLV_MAP, Case, Sent
from tests.support.ovs import port_name, running_ovs

_COLUMNS = ("vlan_mode", "tag", "trunks", "cvlans", "other_config")
_OTHER_CONFIG = ("priority-tags", "qinq-ethtype")
_NO_FLOOD, _DOWN = "no-flood=true", "link_state=down"


class Peer(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._start()

    def _start(self) -> None:
        self._bridge = bridge = self.enter_context(running_ovs(PORTS))
        self._last = Case((), ())
        for meter in METERS:
            bridge.ofctl("add-meter", meter)
        bridge.ofctl("add-tlv-map", ",".join(TLV_MAP))
        bridge.call("time/stop")

    def run(self, case: Case) -> list[Sent]:
        """Raises ValueError if Open vSwitch refuses the rules or the groups, or dies of the case."""
        try:
            return self._run(case)
        except ConnectionError as error:
            self.close()
            self._start()
            raise ValueError("ovs-vswitchd crashed") from error

    def _run(self, case: Case) -> list[Sent]:
        bridge = self._bridge
        if any("delete_learned" in rule for rule in self._last.rules):
            for table in LEARNED_TABLES:  # it aborts if one command deletes both a learned rule and its teacher
                bridge.ofctl("del-flows", f"table={table}")
        self._configure(case)
        bridge.load("\n".join(case.rules), case.version, "\n".join(case.groups))
        bridge.call("fdb/flush")
        bridge.call("dpctl/flush-conntrack")
        results, now = [], case.arrivals[0].second
        for second, port, frame in case.arrivals:
            if second > now:
                bridge.let_pass(second - now)
                now = second
            results.append(bridge.forward([(port, frame)]))
        return results

    def _configure(self, case: Case) -> None:
        commands = []
        if case.vlan_limit != self._last.vlan_limit:
            commands += ["--", "set", "Open_vSwitch", ".", f"other_config:vlan-limit={case.vlan_limit}"]
        for port in PORTS:
            before, options = self._last.options_of(port), case.options_of(port)
            if before == options:
                continue
            name = port_name(port)
            commands += ["--", "clear", "port", name, *_COLUMNS, "--", "set", "port", name, "protected=false"]
            commands += [_as_column(option) for option in options if option not in (_NO_FLOOD, _DOWN)]
            if (_NO_FLOOD in options) != (_NO_FLOOD in before):
                flooding = "no-flood" if _NO_FLOOD in options else "flood"
                self._bridge.ofctl("mod-port", name, flooding, version="OpenFlow10")
            if (_DOWN in options) != (_DOWN in before):
                self._bridge.call("netdev-dummy/set-admin-state", name, "down" if _DOWN in options else "up")
        if commands:
            self._bridge.vsctl(*commands)
        self._last = case


def _as_column(option: str) -> str:
    return f"other_config:{option}" if option.startswith(_OTHER_CONFIG) else option

"""Joins ports 1 and 2 like a cable. In the shell: %run join_ports.py"""

from p4runtime_sh.shell import TableEntry

for source, destination in (("1", "2"), ("2", "1")):
    actions = TableEntry("action_list")(action="output")
    actions.match["action_id"] = source
    actions.action["port"] = destination
    actions.action["rewrite_id"] = "0"
    actions.insert()

    megaflow = TableEntry("megaflow")(action="set_flow_and_actions", priority=1)
    megaflow.match["in_port"] = source
    megaflow.action["flow_id"] = source
    megaflow.action["action_id"] = source
    megaflow.insert()

"""Prints each megaflow and its packet count. In the shell: %run show_megaflows.py"""

from p4runtime_sh.shell import CounterEntry, P4Objects, P4Type, TableEntry

SLOTS = P4Objects(P4Type.counter)["flows"].size

for megaflow in TableEntry("megaflow").read():
    print(megaflow)
    flows = CounterEntry("flows")
    flows.index = int.from_bytes(megaflow.action["flow_id"].value, "big") % SLOTS
    print("packets:", next(flows.read()).packet_count)

"""Fabrics made from rule text."""

from dataclasses import replace

from p4vs._classifier.refinements import Refinements
from p4vs._rules.load import parse_pipeline
from p4vs._translation.editing import Edit
from p4vs._translation.fabric import Fabric


def label(bridge, port):
    """Bridges count from 1. LOCAL is port 9 here."""
    return (bridge - 1) * 10 + min(port, 9)


def fabric_of(*pipelines, patches=()):
    """Each patch joins two pairs of bridge and port."""
    fabric = Fabric(Refinements(), pipelines[0].vlan_limit)
    peers = {one: other for pair in patches for one, other in (pair, pair[::-1])}
    for number, pipeline in enumerate(pipelines, 1):
        edit, ports = Edit(fabric.add_member(number, f"br{number}"), 0), {}
        for port in pipeline.ports.values():
            ports[port.number] = replace(port, label=label(number, port.number))
            if peer := peers.get((number, port.number)):
                ports[port.number] = replace(ports[port.number], kind="patch", peer=label(*peer))
        edit.set_ports(ports)
        for table, change in (("groups", edit.set_group), ("meters", edit.set_meter), ("tlv_map", edit.set_option)):
            for key, value in getattr(pipeline, table).items():
                change(key, value)
        for rule in pipeline.rules:
            edit.add_rule(rule)
    fabric.gather()
    return fabric


def two_bridges(first, second, **texts):
    """Each has ports 1 and 2, and port 3 is the patch between them."""
    ports = "".join(f"{port} p{port} dummy\n" for port in (1, 2, 3))
    return fabric_of(*(parse_pipeline(each, ports, **texts) for each in (first, second)), patches=[((1, 3), (2, 3))])

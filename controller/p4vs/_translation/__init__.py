"""Runs a flow through the OpenFlow tables, giving a megaflow mask and the replicas to send."""

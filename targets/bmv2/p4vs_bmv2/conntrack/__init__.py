"""The controller's share of connection tracking on bmv2: the other side of p4src/conntrack/store_bmv2.p4."""

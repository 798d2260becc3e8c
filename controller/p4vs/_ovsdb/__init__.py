"""Follows an ovsdb-server with the standard schema, and writes the switch's status back."""

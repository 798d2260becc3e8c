"""Keeps bridges, ports and controllers as an OVSDB configuration has them."""

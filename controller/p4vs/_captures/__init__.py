"""Packet capture files."""

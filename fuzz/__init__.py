"""Fuzzers for the readers of rules, captures and OpenFlow messages. See `python -m fuzz --help`."""

"""Fuzzers for the readers of rules and captures. See `python -m fuzz --help`."""

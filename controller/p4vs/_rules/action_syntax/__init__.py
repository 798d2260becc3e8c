"""Reads action lists. Each family of `p4vs._rules.actions` has its parsers in a module of the same name."""

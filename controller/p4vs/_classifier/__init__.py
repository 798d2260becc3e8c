"""Finds the rule that a flow matches, and the bits that the answer depends on."""

"""Finds the faults of a pipeline. A check that cannot be sure says nothing."""

"""p4vs: a virtual switch with a P4 fast path.

The command line is the public interface. Modules whose names start with an underscore are private.
"""

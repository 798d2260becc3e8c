"""Defaults that the command line shows. They stand apart, since the modules that use them import gRPC."""

FLOW_LIMIT = 200_000
COMPILE_BUDGET = 50_000
MOST_COMPILED = 100_000  # an old set and a new one must fit in the table together
MAX_IDLE_MS = 10_000
BUFFERS = 65_535
MOST_SLEEP = 1_000_000  # microseconds
PACKET_IN_LIMIT = 5000
SAMPLE_LIMIT = 2000  # a second

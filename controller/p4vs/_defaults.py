"""Defaults that the command line shows. They stand apart, since the modules that use them import gRPC."""

FLOW_LIMIT = 200_000
MAX_IDLE_MS = 10_000
BUFFERS = 65_535
PACKET_IN_LIMIT = 5000

"""The built-in DPDK target: builds the runtime and starts it. Private to p4vs."""

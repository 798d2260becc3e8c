"""Benchmarks of p4vs beside OVS-DPDK. Run them with `python -m bench`."""

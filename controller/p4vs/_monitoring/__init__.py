"""A running switch's state in figures: for Prometheus, `p4vs top` and `p4vs doctor`."""

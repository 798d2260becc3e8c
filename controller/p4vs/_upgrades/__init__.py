"""A target that `run` started is replaced under it: when it dies, and when the user upgrades it."""

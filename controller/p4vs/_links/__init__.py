"""Bonds, LACP and BFD. All but `service` is pure: callers give the time, in seconds, and carry the frames."""

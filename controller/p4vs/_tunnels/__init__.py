"""What a tunnel port does to a flow. Pure, and built on `_flow` alone."""

"""The OpenFlow wire protocol."""

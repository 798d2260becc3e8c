"""Flow logs: the packets that `sample` actions choose, as IPFIX (RFC 7011)."""

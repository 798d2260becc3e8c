"""OpenFlow rules: `ovs-ofctl` syntax, actions, ports, and loading them from files."""

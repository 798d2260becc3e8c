"""The controller's side of connection tracking: what a `ct` action installs, and the table of connections."""

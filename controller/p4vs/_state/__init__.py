"""What `--state DIR` keeps across a restart. docs/restarts.md has the format."""

"""What all targets share: how one is asked to start, and how its process is kept."""

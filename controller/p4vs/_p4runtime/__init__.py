"""The P4Runtime client, and the P4 program as it sees it."""

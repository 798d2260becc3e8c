"""What p4vs can say about a pipeline: its faults, its shape, and why its megaflows are as they are."""

"""The cache manager: installs megaflows, evicts them, and repairs them when the rules change."""

"""What each port may have of the switch, and what it has. It knows no target."""

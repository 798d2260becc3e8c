"""A set of megaflows, what each depends on, and which of them a change can touch. It knows no target."""

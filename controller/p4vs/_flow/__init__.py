"""A flow is one integer: its fields, their text forms, and how a frame fills them."""

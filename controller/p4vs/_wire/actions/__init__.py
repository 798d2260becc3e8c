"""Action lists. An action that a version lacks is written as Open vSwitch writes it, or left out."""

from p4vs._wire.actions import control, edits, learning, outputs, tracking
from p4vs._wire.actions.registry import Context, read_actions, standard_types, type_bitmap, write_actions

__all__ = [
    "Context",
    "control",
    "edits",
    "learning",
    "outputs",
    "read_actions",
    "standard_types",
    "tracking",
    "type_bitmap",
    "write_actions",
]

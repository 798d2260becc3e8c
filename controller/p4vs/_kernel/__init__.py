"""The innermost loops of translation, in C. They give what the Python gives, bit for bit, and are optional."""

from p4vs._kernel.interface import Kernel

loaded: Kernel | None = None  # set by `loading`

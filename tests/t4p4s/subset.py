"""Runs lowered P4 text in Python, so that the lowering is tested with neither p4c nor t4p4s."""

import operator
import re
from types import SimpleNamespace


class Bit32(int):
    def __new__(cls, value):
        return super().__new__(cls, value % 2**32)


for _name in ("add", "sub", "mul", "and", "or", "xor", "lshift", "rshift"):
    _op = getattr(operator, f"__{_name}__")
    setattr(Bit32, f"__{_name}__", lambda left, right, op=_op: Bit32(op(int(left), int(right))))

_SPELLINGS = (
    (r"32w(\w+)", r"Bit32(\1)"),
    (r"\(bit<32>\)\(bit<1>\)", "Bit32"),
    (r"p4vs_barrier\(meta\)", "pass"),
    (r"&&", "and"),
    (r"\|\|", "or"),
    (r"\(!", "(not "),
    (r"//.*|;", ""),
    (r"\} else \{", "else: "),
    (r" \{$", ": "),
    (r"\}", ""),
)


def _python(text):
    for p4, python in _SPELLINGS:
        text = re.sub(p4, python, text, flags=re.MULTILINE)
    return re.sub(r"^( *)(.*: )$", r"\1\2\n\1    pass", text, flags=re.MULTILINE)


def run(lines, **members):
    """The metadata after the statements of a control."""
    meta = SimpleNamespace(**{name: Bit32(value) for name, value in members.items()})
    exec(_python("\n".join(lines)), {"Bit32": Bit32, "meta": meta})
    return meta

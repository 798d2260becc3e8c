"""The annotations that the back end understands. p4c keeps them in P4Info, not in its JSON.

`@p4vs_memo_of(T)` on an exact table says that it only remembers results of the ternary table T.
The runtime may then keep hints of its own for T.

`@p4vs_hold_by(FIELD, ...)` on a table names key fields. While a packet that missed the table is
with the controller, later packets that agree with it on those fields wait, in order.

`@p4vs_miss` on an action says that the program treats an entry with it as it does a miss. So does the runtime.
"""

import re
from dataclasses import dataclass, field

from finsy.proto import p4i

from p4vs_compiler.errors import CompileError


@dataclass(frozen=True)
class Annotations:
    memoized: frozenset[str] = frozenset()
    hold_by: dict[str, tuple[str, ...]] = field(default_factory=dict)
    miss_actions: frozenset[str] = frozenset()


def _miss_actions(p4info: p4i.P4Info) -> frozenset[str]:
    marked = set()
    for action in p4info.actions:
        for text in action.preamble.annotations:
            if text == "@p4vs_miss":
                marked.add(action.preamble.name)
            elif text.startswith("@p4vs_"):
                raise CompileError(f"action {action.preamble.name}: unknown annotation {text}; use @p4vs_miss")
    return frozenset(marked)


def read_annotations(p4info: p4i.P4Info) -> Annotations:
    full_names = {table.preamble.alias: table.preamble.name for table in p4info.tables}
    memoized: set[str] = set()
    hold_by: dict[str, tuple[str, ...]] = {}
    for table in p4info.tables:
        name = table.preamble.name
        for text in table.preamble.annotations:
            found = re.fullmatch(r"@(p4vs_\w+)(?:\((.*)\))?", text, re.DOTALL)
            if not found:
                continue
            arguments = tuple(re.sub(r'[\s"]', "", found[2] or "").split(","))
            if found[1] == "p4vs_hold_by":
                hold_by[name] = arguments
            elif found[1] != "p4vs_memo_of":
                raise CompileError(f"table {name}: unknown annotation @{found[1]}; use @p4vs_memo_of or @p4vs_hold_by")
            elif arguments[0] in full_names:
                memoized.add(full_names[arguments[0]])
            else:
                raise CompileError(f"table {name}: @p4vs_memo_of names '{arguments[0]}', which is not a table")
    return Annotations(frozenset(memoized), hold_by, _miss_actions(p4info))

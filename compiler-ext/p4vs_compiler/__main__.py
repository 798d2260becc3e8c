"""`python -m p4vs_compiler PROGRAM.p4 ...` refreshes the generated/ folder beside each program."""

import sys
from pathlib import Path

from p4vs_compiler.errors import CompileError
from p4vs_compiler.p4c import run_p4c, save_output

try:
    for source in map(Path, sys.argv[1:] or sys.exit(__doc__)):
        save_output(source, run_p4c(source), source.parent / "generated")
except CompileError as error:
    sys.exit(str(error))

"""`python -m p4vs_compiler PROGRAM.p4 ...` refreshes the generated/ folder beside each program."""

import sys
from pathlib import Path

from p4vs_compiler.errors import CompileError
from p4vs_compiler.p4c import run_p4c, save_output, variant_for

try:
    for source in map(Path, sys.argv[1:] or sys.exit(__doc__)):
        for variant in {"", variant_for(source, "bmv2")}:
            save_output(source, run_p4c(source, variant), source.parent / "generated" / variant)
except CompileError as error:
    sys.exit(str(error))

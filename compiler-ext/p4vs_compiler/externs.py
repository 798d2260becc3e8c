"""Extern functions that a C library implements: `@p4vs_library("NAME") extern void f(in bit<8> a, out bool b);`

p4c's JSON has only the calls. So the declarations are read from the source, and added to it as a section.
"""

import re

from p4vs_compiler.errors import CompileError
from p4vs_compiler.program import EXTERN_SECTION, Json, read_document

ANNOTATION = "@p4vs_library"
_C_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_DECLARATION = re.compile(
    rf'{ANNOTATION}\s*\(\s*"({_C_NAME})"\s*\)\s*extern\s+void\s+({_C_NAME})\s*\(([^()]*)\)\s*;|{ANNOTATION}[^;]*'
)
_NOT_CODE = re.compile(r"//[^\n]*|/\*.*?\*/|^#[^\n]*", re.DOTALL | re.MULTILINE)


def declared_externs(preprocessed: str) -> list[Json]:
    externs = []
    for found in _DECLARATION.finditer(_NOT_CODE.sub(" ", preprocessed)):
        library, name, parameters = found.groups("")
        directions = [parameter.split()[0] for parameter in parameters.split(",") if parameter.strip()]
        if not name or not {"in", "out", "inout"}.issuperset(directions):
            raise CompileError(
                f'`{" ".join(found[0].split())}` must read {ANNOTATION}("NAME") extern void FUNCTION(...), '
                "with in, out or inout before each parameter"
            )
        externs.append({"name": name, "library": library, "directions": directions})
    return externs


def libraries_in(document: Json) -> list[str]:
    """Raises CompileError unless every name is fit to be written into C."""
    externs = document.get(EXTERN_SECTION, [])
    for extern in externs if isinstance(externs, list) else [externs]:
        names = [extern.get("name"), extern.get("library")] if isinstance(extern, dict) else [extern]
        if not isinstance(extern, dict) or not all(isinstance(n, str) and re.fullmatch(_C_NAME, n) for n in names):
            raise CompileError(f"the program's JSON has {extern!r} for an extern function; give the .p4 file")
    return sorted({extern["library"] for extern in externs})


def libraries_of(device_config: bytes) -> list[str]:
    return libraries_in(read_document(device_config)) if EXTERN_SECTION.encode() in device_config else []

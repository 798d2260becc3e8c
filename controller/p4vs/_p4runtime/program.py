"""Finds the P4 program to run."""

from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._folders import cache_folder, source_folder
from p4vs_compiler.errors import CompileError
from p4vs_compiler.p4c import P4Program, run_p4c, save_output, saved_output, sources_hash


def load_program(file: Path | None) -> P4Program:
    if file is not None:
        raise P4vsError("the option --program is not supported yet; edit p4src/ instead")
    return builtin_program()


def builtin_program() -> P4Program:
    """p4src/ as it is now: p4c's committed output, or a fresh compile if the sources were edited."""
    source = source_folder("p4src") / "p4vs.p4"
    if program := saved_output(source, source.parent / "generated"):
        return program
    folder = cache_folder() / "p4c" / sources_hash(source)
    if program := saved_output(source, folder):
        return program
    try:
        program = run_p4c(source)
    except CompileError as error:
        raise P4vsError(f"{source.parent} was edited, so it must be compiled again: {error}") from None
    save_output(source, program, folder)
    return program

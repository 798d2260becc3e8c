"""Finds the P4 program to run."""

from contextlib import suppress
from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._folders import cache_folder, source_folder
from p4vs_compiler.errors import CompileError
from p4vs_compiler.p4c import P4Program, read_output, run_p4c, save_output, saved_output, sources_hash, variant_for


def builtin_source() -> Path:
    return source_folder("p4src") / "p4vs.p4"


def load_program(file: Path | None, target: str = "dpdk") -> P4Program:
    """`file` is a P4 source or p4c's JSON; None is p4src/."""
    if file is None:
        return builtin_program(target)
    if file.suffix not in (".p4", ".json"):
        raise P4vsError(f"--program {file}: give a P4 source that ends in .p4, or p4c's output that ends in .json")
    try:
        return _compiled(file, target) if file.suffix == ".p4" else read_output(file)
    except CompileError as error:
        raise P4vsError(str(error)) from None


def builtin_program(target: str = "dpdk") -> P4Program:
    """p4src/ as it is now."""
    try:
        return _compiled(builtin_source(), target)
    except CompileError as error:
        raise P4vsError(f"{builtin_source().parent} was edited, so it must be compiled again: {error}") from None


def _compiled(source: Path, target: str) -> P4Program:
    """p4c runs only if neither generated/ nor the cache has its output for these sources."""
    variant = variant_for(source, target)
    if program := saved_output(source, source.parent / "generated" / variant):
        return program
    folder = cache_folder() / "p4c" / f"{sources_hash(source)}{variant}"
    if program := saved_output(source, folder):
        return program
    program = run_p4c(source, variant)
    with suppress(OSError):  # the next start then only compiles again
        save_output(source, program, folder)
    return program

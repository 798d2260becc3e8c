"""Runs p4c, and keeps its output beside a program so that machines without p4c can run it too."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finsy.proto import p4i
from google.protobuf import text_format

from p4vs_compiler.errors import CompileError
from p4vs_compiler.externs import ANNOTATION, declared_externs
from p4vs_compiler.program import EXTERN_SECTION, Json, read_document, walk

P4C = "p4c-bm2-ss"
MANIFEST_FORMAT = 1
_ERROR_LINES_SHOWN = 30
_BMV2_MACRO = "TARGET_BMV2"
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n\0]+)"|\w)', re.MULTILINE)
_P4INFO_NAMES = [f"{start}p4info.{end}" for start in ("{}.", "{}.p4.", "") for end in ("txtpb", "txt")]


@dataclass(frozen=True)
class P4Program:
    device_config: bytes  # p4c's JSON for bmv2
    p4info: p4i.P4Info


def _run(*arguments: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    if not shutil.which(P4C):
        raise CompileError(f"{P4C} is not on PATH; build p4c (github.com/p4lang/p4c) with its bmv2 back end")
    try:
        return subprocess.run(
            [P4C, *arguments], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise CompileError(f"cannot run {P4C} in {cwd or '.'} ({error.strerror})") from None


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise CompileError(f"{file}: cannot read it ({error.strerror})") from None


def p4c_version() -> str:
    done = _run("--version")
    words = (done.stdout + done.stderr).split()
    return words[words.index("Version") + 1] if "Version" in words[:-1] else "unknown"


def parse_p4info(text: str, file: Path) -> p4i.P4Info:
    try:
        return text_format.Parse(text, p4i.P4Info(), allow_unknown_field=True)
    except text_format.ParseError as error:
        raise CompileError(f"{file}:{error}; give a P4Info in protobuf's text format") from None


def _mentions(source: Path, word: str) -> bool:
    return any(word.encode() in _read(file) for file in source_files(source))


def variant_for(source: Path, target: str) -> str:
    """bmv2 runs no C of ours, so a program may have other code for it. "" is the variant of all other targets."""
    return target if target == "bmv2" and _mentions(source, _BMV2_MACRO) else ""


def run_p4c(source: Path, variant: str = "") -> P4Program:
    arguments = [f"./{source.name}", "--Wdisable", f"-D{_BMV2_MACRO}" if variant else "--emit-externs"]
    with tempfile.TemporaryDirectory(prefix="p4vs-p4c-") as scratch:
        config, p4info = Path(scratch, "out.json"), Path(scratch, "p4info.txt")
        outputs = ["-o", str(config), "--p4runtime-files", str(p4info)]
        done = _run(*arguments, *outputs, cwd=source.parent)
        if done.returncode < 0 or (done.returncode and done.stderr.strip()):
            said = "\n".join(f"  {line}" for line in done.stderr.strip().splitlines()[:_ERROR_LINES_SHOWN])
            raise CompileError(f"p4c cannot compile {source}:\n{said or '  it crashed'}")
        if done.returncode or not (config.exists() and config.stat().st_size and p4info.exists()):
            raise CompileError(f"{source} is not a whole program; it needs a `V1Switch(...) main;`")
        document = json.loads(config.read_text())
        # These hold local paths and pieces of p4c's own headers.
        document["program"] = source.name
        for item in list(walk(document)):
            item.pop("source_info", None)
        if not variant and _mentions(source, ANNOTATION):
            document[EXTERN_SECTION] = declared_externs(_run(*arguments, "-E", cwd=source.parent).stdout)
        declared = parse_p4info(p4info.read_text(), source)
        _remove_absent(declared, document)
        return P4Program(_one_item_a_line(document).encode(), declared)


def _remove_absent(p4info: p4i.P4Info, document: Json) -> list[str]:
    """p4c writes P4Info before it drops code that cannot run. Returns the names that are removed."""
    compiled = {item["name"] for item in walk(document) if isinstance(item.get("name"), str)}
    absent = []
    sections: list[Any] = [p4info.tables, p4info.counters, p4info.direct_counters, p4info.registers]
    sections += [p4info.meters, p4info.direct_meters]
    for section in sections:
        for index in reversed(range(len(section))):
            if section[index].preamble.name not in compiled:
                absent.append(section.pop(index).preamble.name)
    return absent


def _one_item_a_line(document: dict[str, object]) -> str:
    def section(content: object) -> str:
        if isinstance(content, list) and content:
            return "[\n" + ",\n".join(json.dumps(item, separators=(",", ":")) for item in content) + "\n]"
        return json.dumps(content)

    return "{\n" + ",\n".join(f'"{name}": {section(content)}' for name, content in document.items()) + "\n}\n"


def source_files(source: Path) -> list[Path]:
    """The program and the files that it includes, apart from p4c's own."""
    found: dict[Path, Path] = {}  # by real path, so that a circle of includes ends
    pending = [source]
    while pending:
        file = pending.pop()
        if file.resolve() in found:
            continue
        found[file.resolve()] = Path(os.path.normpath(file))
        for name in _INCLUDE.findall(_read(file)):
            # An include that a macro names could be any neighbour.
            named = [file.parent / os.fsdecode(name)] if name else file.parent.glob("*.p4")
            pending += filter(os.path.isfile, named)
    return sorted(found.values())


def sources_hash(source: Path) -> str:
    """Line ends do not count, nor does the place of the program's folder."""
    digest = hashlib.sha256()
    for path in source_files(source):
        name = os.fsencode(os.path.relpath(path, source.parent))
        digest.update(name + b"\0" + _read(path).replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()


def save_output(source: Path, program: P4Program, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{source.stem}.json").write_bytes(program.device_config)
    (folder / "p4info.txtpb").write_text(text_format.MessageToString(program.p4info))
    manifest = {"format": MANIFEST_FORMAT, "p4c": p4c_version(), "sources_sha256": sources_hash(source)}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


def saved_output(source: Path, folder: Path) -> P4Program | None:
    """What save_output() left in `folder`, unless the sources have changed since."""
    config = folder / f"{source.stem}.json"
    try:
        saved_hash = json.loads((folder / "manifest.json").read_text())["sources_sha256"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if saved_hash != sources_hash(source) or not config.exists():
        return None
    return read_output(config, folder / "p4info.txtpb")


def _p4info_beside(config: Path) -> Path:
    for name in _P4INFO_NAMES:
        if (file := config.with_name(name.format(config.stem))).exists():
            return file
    raise CompileError(
        f"{config} has no P4Info beside it; add `--p4runtime-files {config.with_suffix('.p4info.txtpb')}` "
        f"to the {P4C} command, or give the .p4 file"
    )


def read_output(config: Path, p4info_file: Path | None = None) -> P4Program:
    """p4c's JSON, and its P4Info, which by default is found beside it."""
    device_config = _read(config)
    try:
        document = read_document(device_config)
    except CompileError as error:
        raise CompileError(f"{config}: {error}") from None
    p4info_file = p4info_file or _p4info_beside(config)
    p4info = parse_p4info(_read(p4info_file).decode(errors="replace"), p4info_file)
    for name in _remove_absent(p4info, document):
        raise CompileError(
            f"{p4info_file} has '{name}', which {config} lacks; make both in one run of p4c, or give the .p4 file"
        )
    return P4Program(device_config, p4info)

"""Runs p4c, and keeps its output beside a program so that machines without p4c can run it too."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from finsy.proto import p4i
from google.protobuf import text_format

from p4vs_compiler.errors import CompileError
from p4vs_compiler.program import walk

P4C = "p4c-bm2-ss"
MANIFEST_FORMAT = 1


@dataclass(frozen=True)
class P4Program:
    device_config: bytes  # p4c's JSON for bmv2
    p4info: p4i.P4Info


def _run(*arguments: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    if not shutil.which(P4C):
        raise CompileError(f"{P4C} is not on PATH; build p4c (github.com/p4lang/p4c) with its bmv2 back end")
    return subprocess.run([P4C, *arguments], cwd=cwd, capture_output=True, text=True, errors="replace")


def p4c_version() -> str:
    done = _run("--version")
    words = (done.stdout + done.stderr).split()
    return words[words.index("Version") + 1] if "Version" in words[:-1] else "unknown"


def parse_p4info(text: str, file: Path) -> p4i.P4Info:
    try:
        return text_format.Parse(text, p4i.P4Info(), allow_unknown_field=True)
    except text_format.ParseError as error:
        raise CompileError(f"{file}:{error}; give a P4Info in protobuf's text format") from None


def run_p4c(source: Path) -> P4Program:
    with tempfile.TemporaryDirectory(prefix="p4vs-p4c-") as scratch:
        config, p4info = Path(scratch, "out.json"), Path(scratch, "p4info.txt")
        done = _run(f"./{source.name}", "-o", str(config), "--p4runtime-files", str(p4info), cwd=source.parent)
        if done.returncode:
            raise CompileError(f"p4c cannot compile {source}:\n{done.stderr.strip()}")
        document = json.loads(config.read_text())
        # These hold local paths and pieces of p4c's own headers.
        document["program"] = source.name
        for item in list(walk(document)):
            item.pop("source_info", None)
        return P4Program(_one_item_a_line(document).encode(), parse_p4info(p4info.read_text(), source))


def _one_item_a_line(document: dict[str, object]) -> str:
    def section(content: object) -> str:
        if isinstance(content, list) and content:
            return "[\n" + ",\n".join(json.dumps(item, separators=(",", ":")) for item in content) + "\n]"
        return json.dumps(content)

    return "{\n" + ",\n".join(f'"{name}": {section(content)}' for name, content in document.items()) + "\n}\n"


def sources_hash(source: Path) -> str:
    """Covers every P4 file in the program's folder. Line ends do not count."""
    digest = hashlib.sha256()
    for path in sorted(source.parent.glob("*.p4")):
        digest.update(path.name.encode() + b"\0" + path.read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()


def save_output(source: Path, program: P4Program, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{source.stem}.json").write_bytes(program.device_config)
    (folder / "p4info.txtpb").write_text(text_format.MessageToString(program.p4info))
    manifest = {"format": MANIFEST_FORMAT, "p4c": p4c_version(), "sources_sha256": sources_hash(source)}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


def saved_output(source: Path, folder: Path) -> P4Program | None:
    """What save_output() left in `folder`, unless the sources have changed since."""
    try:
        if json.loads((folder / "manifest.json").read_text())["sources_sha256"] != sources_hash(source):
            return None
    except (OSError, ValueError):
        return None
    p4info = folder / "p4info.txtpb"
    return P4Program((folder / f"{source.stem}.json").read_bytes(), parse_p4info(p4info.read_text(), p4info))

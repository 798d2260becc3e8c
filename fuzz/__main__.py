"""Fuzzes one reader, or the datapath. Options for libFuzzer may follow, such as -max_total_time=1800."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

_IN_PYTHON, _NATIVE = (
    ("rules", "captures", "connections", "openflow", "state", "links"),
    ("parser", "p4runtime", "p4runtime-features"),
)


def _with_atheris(reader: str, folder: Path, options: list[str]) -> None:
    import atheris

    with atheris.instrument_imports(include=["p4vs"]):
        target = import_module(f"fuzz.{reader}")
        seeds = target.record_seeds() if reader == "openflow" else target.SEEDS
        for seed in seeds:
            target.check(seed)  # so that what is imported late is instrumented too
    corpus, words = folder / "corpus", folder / "words"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)
    words.write_text("".join('"' + "".join(f"\\x{ord(each):02x}" for each in word) + '"\n' for word in target.WORDS))
    defaults = [f"-dict={words}", f"-artifact_prefix={folder}/", "-max_len=1024", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *defaults, *options, str(corpus)], target.check)
    atheris.Fuzz()


def _with_clang(target: str, folder: Path, captures: Path | None, options: list[str]) -> None:
    from fuzz.native.running import fuzz
    from p4vs._errors import P4vsError

    try:
        sys.exit(fuzz(target, folder.absolute(), sorted(captures.glob("*.pcap*")) if captures else [], options))
    except P4vsError as error:
        sys.exit(str(error))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__, allow_abbrev=False)
    parser.add_argument("reader", choices=(*_IN_PYTHON, *_NATIVE))
    parser.add_argument("folder", type=Path, help="keeps the corpus, and each input that fails")
    parser.add_argument("--captures", type=Path, metavar="DIR", help="more seeds for `parser`")
    arguments, options = parser.parse_known_args()
    if arguments.reader in _NATIVE:
        _with_clang(arguments.reader, arguments.folder, arguments.captures, options)
    else:
        _with_atheris(arguments.reader, arguments.folder, options)


main()
